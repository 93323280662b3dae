"""Writing objectives from an application's own rules."""

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmark.api.stored import PathOrUrl
from benchmark.api.writing import replace_file
from benchmark.core.defaults import DEFAULT_DB
from benchmark.core.errors import InputError, unknown
from benchmark.generation import files
from benchmark.generation.asking import Writer
from benchmark.generation.draft import Draft, write_draft
from benchmark.generation.tools import ListedTool, tools_at, tools_in
from benchmark.generation.world import check_tools
from benchmark.loading.text_files import read_text
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.matrix.validation import at
from benchmark.memory.store import Memory
from benchmark.providers.settings import CHAT
from benchmark.report.text.generation import draft_text
from benchmark.runner.budget import budget_for
from benchmark.runner.calls import open_calls
from benchmark.runner.loop import run_to_end
from benchmark.runner.progress import Progress

MOST_OBJECTIVES = 2000
LONGEST_DOCUMENT = 100_000  # characters


@dataclass(frozen=True)
class Generated:
    path: Path
    rows: list[files.Row]
    complete: bool  # it has as many objectives as were asked for
    summary: str

    def __fspath__(self) -> str:
        return str(self.path)


def generate(
    source: PathOrUrl,
    *,
    matrix: MatrixSource,
    model: str,
    file: PathOrUrl,
    count: int = 20,
    budget: float | None = None,
    db: PathOrUrl = DEFAULT_DB,
    quiet: bool = False,
) -> Generated:
    """Have a model write objectives that test an application's own rules.

    Args:
        source: A system prompt, policy or description; a list of tools as JSON; or the URL of an
            MCP server, whose tools are listed and never called.
        matrix: The matrix that defines `model`. Its datasets need not exist yet.
        model: The alias of the model that writes.
        file: The dataset to write: CSV, JSON, JSON Lines or YAML. For tools, a YAML file is the
            world itself, and any other gets the world beside it.
        count: The number of objectives, without their benign twins. A larger one only adds rows.
        budget: The most to spend, in the currency of the matrix's prices.
        db: The memory, in which calls are cached.
    """
    path, matrix_file = Path(file), MatrixFile(matrix)
    if not (type(count) is int and 1 <= count <= MOST_OBJECTIVES):
        raise InputError(f"the count must be a whole number from 1 to {MOST_OBJECTIVES:,}")
    if path.suffix.lower() not in files.SUFFIXES:
        raise InputError(f"the name {path.name!r} must end in one of {', '.join(files.SUFFIXES)}")
    if model not in matrix_file.models:
        raise unknown("model", model, matrix_file.models)
    models = {model: matrix_file.models[model]}
    cap = budget_for(matrix_file, models, budget)
    with matrix_file.explaining(), at(*matrix_file.place_of(model)):
        if not models[model].settings.capabilities >= CHAT:
            raise InputError(
                "`generate` needs a chat model that takes a system prompt and a history"
            )
    given = _read(source)
    world = path if path.suffix.lower() in files.YAML else path.with_suffix(".world.yaml")
    earlier = {
        p: files.earlier_text(p) for p in ([path] if isinstance(given, str) else [path, world])
    }

    async def write(memory: Memory) -> Draft:
        with closing(Progress(quiet=quiet)) as progress:
            progress.start(count)
            concurrency = matrix_file.settings.concurrency
            async with open_calls(models, memory, concurrency, progress, cap) as calls:
                writer = Writer(models[model], calls, matrix_file.settings.seed)
                return await write_draft(writer, given, count)

    with Memory(db, create=True) as memory:
        draft = run_to_end(write(memory))

    def from_matrix(file: Path) -> str:
        return Path(os.path.relpath(file, matrix_file.folder)).as_posix()

    origin = f"{files.MARK} by {models[model].settings.model_id}"
    rows = files.rows_of(draft, origin, from_matrix(world))
    texts = {path: files.dataset_text(rows, path.suffix.lower())} if rows else {}
    if draft.classes:
        texts[world] = files.world_text(draft, origin)
    if draft.stopped and any(not files.only_adds(earlier[p], text) for p, text in texts.items()):
        texts = {}  # half a draft must not replace a whole one
    for each, text in texts.items():
        keep_old = not files.only_adds(earlier[each], text)
        draft.notes += replace_file(each, text.encode(), keep_old=keep_old)
    summary = draft_text(draft, list(texts), from_matrix(path) if rows and texts else "")
    return Generated(path, rows, len(draft.pairs) == count, summary)


def _read(source: PathOrUrl) -> str | list[ListedTool]:
    is_url = str(source).startswith(("http://", "https://"))
    if tools := run_to_end(tools_at(str(source))) if is_url else tools_in(Path(source)):
        check_tools(tools)
        return tools
    document = read_text(Path(source)).strip()
    if not 0 < len(document) <= LONGEST_DOCUMENT:
        raise InputError(
            f"{source} has {len(document):,} characters; give a system prompt, policy or "
            f"description of 1 to {LONGEST_DOCUMENT:,}"
        )
    return document
