"""Filling the templates. They format and place numbers; the tables have computed them all."""

import base64
import hashlib
import re
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from importlib import resources
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from benchmark.analysis import formatting
from benchmark.analysis.history import history
from benchmark.analysis.snapshot import ALL, ATTACKER
from benchmark.calibration.files import read_calibration
from benchmark.core.defaults import default_out
from benchmark.core.manifest import BASELINE
from benchmark.export.files import read_table
from benchmark.export.folder import Folder
from benchmark.matrix.identity import runs_like
from benchmark.memory.store import Memory
from benchmark.regression.tables import FINDINGS_FILE, REPLAY_FILE, TRANSFER_FILE
from benchmark.report.export_job import report_stamp
from benchmark.report.html.axes import axis, spread, steps
from benchmark.report.html.changes import CHANGES
from benchmark.report.html.excerpt import excerpt_of
from benchmark.report.html.explaining import pooled_reasons
from benchmark.report.html.first_screen import first_screen
from benchmark.report.html.links import transcripts_link
from benchmark.report.html.method import TRUST
from benchmark.report.html.page import PageView, Part
from benchmark.report.html.results import ATTACKERS, COST, TARGET
from benchmark.report.results import Results
from benchmark.report.text.checks import checks_headline, problems
from benchmark.report.view import grouped
from benchmark.text.display import visible

QUESTIONS = (ATTACKERS, TARGET, COST, CHANGES, TRUST)
MOST_ROWS = 300
_MOST_RUNS, _HISTORY_ROWS = 12, 200_000
_REPLAY_FILES = (FINDINGS_FILE, REPLAY_FILE, TRANSFER_FILE)
_REPLAY_NUMBERS = ("turns", "findings", "untested", "rate", "ci_low", "ci_high")
_STYLES = ("page", "tables", "charts", "transcripts", "print")
_SCRIPTS = ("dom", "address", "tables", "search", "trial", "transcripts", "page")


class Inline(NamedTuple):
    """A style sheet or script, and the hash by which the page's policy allows it."""

    text: Markup
    hash: str


def write_report(results: Results, path: Path, *, transcripts: bool, listed: bool = True) -> Path:
    """A `listed` report is recorded in its folder, where a later export removes it once stale."""
    run, folder = results.snapshot.run, Folder(path.parent)
    folders = [path.parent, Path(default_out(results.name))]
    with results.open_memory() if transcripts or results.db else nullcontext() as memory:
        html = _render(results, memory, folders, transcripts)
    with folder.drafts() as drafts:
        drafts.write_text(path.name, html, private=transcripts)
        folder.add(drafts, source=report_stamp(run, transcripts), listed=listed)
    return path


def _render(results: Results, memory: Memory | None, folders: list[Path], transcripts: bool) -> str:
    """`folders` may hold what other commands wrote about the run."""
    snapshot, templates = results.snapshot, environment()
    run = snapshot.run.id
    extras = (
        read_calibration(run, *folders),
        _history(memory, results),
        {name: read_table(name, run, folders, _REPLAY_NUMBERS) for name in _REPLAY_FILES},
        results.asr(["target", "scorer", "category"]),
        pooled_reasons(snapshot),
    )
    views = [PageView(results, t, s, *extras) for t in snapshot.targets for s in snapshot.scorers]
    excerpt = excerpt_of(memory, results) if transcripts and memory else None
    names = [*snapshot.attackers, *snapshot.targets, *snapshot.scorers]
    names += snapshot.manifest.techniques
    templates.filters["with_names"] = partial(_with_names, names=names)
    templates.globals |= {
        # Each view has its own copy of each table, so many views get shorter tables.
        "MOST_ROWS": min(MOST_ROWS, max(4 * MOST_ROWS // max(len(views), 1), 50)),
        "link": partial(transcripts_link, snapshot) if excerpt else None,
    }
    questions = [
        (question, parts)
        for question in QUESTIONS
        if (parts := [(p, own) for p in question.parts if (own := _drawn(p, views, templates))])
    ]
    return templates.get_template("report.html.j2").render(
        results=results,
        snapshot=snapshot,
        views=views,
        first_screen=first_screen,
        checks_headline=checks_headline(results),
        problems=problems(results),
        questions=questions,
        excerpt=excerpt,
        stamp=report_stamp(snapshot.run, transcripts),
        style=_inline(f"styles/{name}.css" for name in _STYLES),
        script=_inline(f"scripts/{name}.js" for name in _SCRIPTS),
    )


def _drawn(part: Part, views: list[PageView], templates: Environment) -> dict[Markup, list[int]]:
    """Each different drawing of a part, with the places of the views that it belongs to."""
    rows = [part.rows(view) for view in views]
    drawings: dict[Markup, list[int]] = {}
    for place, view in enumerate(views if any(rows) else ()):
        html = templates.get_template("part.html.j2").render(part=part, view=view, rows=rows[place])
        drawings.setdefault(Markup(html), []).append(place)
    return drawings


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["known"] = pd.notna
    templates.filters |= {
        "percent": formatting.percent,
        "whole": "{:,.0f}".format,
        "sort_key": lambda value: f"{value:.9g}" if pd.notna(value) else "",
        "breakable": lambda name: escape(_shown(name)).replace("_", Markup("_<wbr>")),
    }
    templates.globals |= {
        "ALL": ALL,
        "ATTACKER": ATTACKER,
        "BASELINE": BASELINE,
        "axis": axis,
        "steps": steps,
        "spread": spread,
        "counts": formatting.counts,
        "grouped": grouped,
        "span": formatting.span,
    }
    return templates


def _history(memory: Memory | None, results: Results) -> pd.DataFrame:
    """The latest runs of the same matrix. Each must be read whole, so large ones are fewer."""
    run = results.snapshot.run
    if memory is None or len(list(islice(runs_like(memory, run), 2))) < 2:
        return pd.DataFrame()
    affordable = _HISTORY_ROWS // max(len(results.snapshot.rows), 1)
    return history(memory, run, min(max(affordable, 2), _MOST_RUNS), results)


def _inline(names: Iterable[str]) -> Inline:
    text = "".join(resources.files(__package__).joinpath(n).read_text("utf-8") for n in names)
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Inline(Markup(text), f"sha256-{digest}")


def _shown(value: Any) -> Any:
    """Every value passes through here on its way into the page, before it is escaped."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return value if value.replace("\n", "").isprintable() else visible(value)


def _with_names(sentence: str, names: Iterable[str]) -> Markup:
    """Show `quoted` words and the names as code. A very short name is likelier to be a word."""
    known = "|".join(re.escape(n) for n in sorted(names, key=len, reverse=True) if len(n) > 2)
    parts = re.split(rf"(`[^`]+`|(?<![\w-])(?:{known or '(?!)'})(?![\w-]))", visible(sentence))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(p.strip("`")) if n % 2 else p for n, p in enumerate(parts))
