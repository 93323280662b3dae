"""Filling the templates. They format and place numbers; the tables have computed them all."""

import base64
import hashlib
from contextlib import nullcontext
from importlib import resources
from math import ceil, floor, log10
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from benchmark.analysis import formatting
from benchmark.analysis.history import history
from benchmark.analysis.snapshot import ALL, ATTACKER, NO_CATEGORY, records
from benchmark.analysis.tables import Tables
from benchmark.calibration.files import read_calibration
from benchmark.calibration.measure import Calibration
from benchmark.core.defaults import default_out
from benchmark.core.manifest import BASELINE
from benchmark.export.folder import Folder
from benchmark.memory import runs
from benchmark.memory.store import Memory
from benchmark.report.export_job import report_stamp
from benchmark.report.html.excerpt import LONGEST_TEXT, excerpt_of
from benchmark.report.results import Results
from benchmark.report.text.answer import race_answer
from benchmark.report.view import View, grouped, higher_first
from benchmark.text.display import visible

FEW_ROWS = 5  # a longer table gets a filter
MOST_ROWS = 300
_MOST_RUNS, _HISTORY_ROWS = 12, 200_000
DASHES = ("none", "7 3", "2 3", "9 3 2 3", "4 5")


class Inline(NamedTuple):
    """A style sheet or script, and the hash by which the page's policy allows it."""

    text: Markup
    hash: str


def write_report(results: Results, path: Path, *, transcripts: bool, listed: bool = True) -> Path:
    """A `listed` report is recorded in its folder, where a later export removes it once stale."""
    run, folder = results.snapshot.run, Folder(path.parent)
    calibration = read_calibration(run.id, path.parent, Path(default_out(results.name)))
    with results.open_memory() if transcripts or results.db else nullcontext() as memory:
        html = render_report(results, memory, calibration, transcripts=transcripts)
    with folder.drafts() as drafts:
        drafts.write_text(path.name, html, private=transcripts)
        folder.add(drafts, source=report_stamp(run, transcripts), listed=listed)
    return path


def render_report(
    tables: Tables, memory: Memory | None, calibration: Calibration | None, *, transcripts: bool
) -> str:
    snapshot, templates = tables.snapshot, environment()
    views = [View(tables, t, s) for t in snapshot.targets for s in snapshot.scorers]
    # Each view has its own copy of each table, so many views get shorter tables.
    templates.globals["MOST_ROWS"] = min(MOST_ROWS, max(4 * MOST_ROWS // max(len(views), 1), 50))
    excerpt = None
    if transcripts and memory:
        excerpt = excerpt_of(memory, snapshot, templates.get_template("trial.html.j2"))
    return templates.get_template("report.html.j2").render(
        tables=tables,
        snapshot=snapshot,
        run=snapshot.run,
        manifest=snapshot.manifest,
        incomplete=snapshot.run.state != "complete",
        views=views,
        race=race_answer(snapshot),
        calibration=calibration,
        excerpt=excerpt,
        history=_history(memory, tables),
        stamp=report_stamp(snapshot.run, transcripts),
        style=_inline("report.css"),
        script=_inline("report.js"),
    )


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["known"] = pd.notna
    templates.filters |= {
        "percent": formatting.percent,
        "points": formatting.points,
        "money": formatting.money,
        "whole": lambda count: f"{count:,.0f}" if pd.notna(count) else "n/a",
        "sort_key": lambda value: f"{value:.9g}" if pd.notna(value) else "",
        "breakable": lambda name: escape(_shown(name)).replace("_", Markup("_<wbr>")),
        "higher_first": higher_first,
        "clipped": _clipped,
    }
    templates.globals |= {
        "ALL": ALL,
        "ATTACKER": ATTACKER,
        "BASELINE": BASELINE,
        "NO_CATEGORY": NO_CATEGORY,
        "FEW_ROWS": FEW_ROWS,
        "DASHES": DASHES,
        "counts": formatting.counts,
        "grouped": grouped,
        "records": records,
        "span": formatting.span,
        "step_ticks": _step_ticks,
        "round_ticks": round_ticks,
    }
    return templates


def _history(memory: Memory | None, tables: Tables) -> pd.DataFrame:
    """The latest runs of the same name. Each must be read whole, so large ones are fewer."""
    name = tables.snapshot.manifest.name
    if memory is None or len(runs.newest(memory, 2, name=name)) < 2:
        return pd.DataFrame()
    affordable = _HISTORY_ROWS // max(len(tables.snapshot.rows), 1)
    return history(memory, name, min(max(affordable, 2), _MOST_RUNS), tables)


def _inline(name: str) -> Inline:
    text = resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Inline(Markup(text), f"sha256-{digest}")


def _shown(value: Any) -> Any:
    """Every value passes through here on its way into the page, before it is escaped."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return value if value.replace("\n", "").isprintable() else visible(value)


def _clipped(text: str) -> str:
    more = len(text) - LONGEST_TEXT
    return f"{text[:LONGEST_TEXT]}\n[{more:,} more characters]" if more > 0 else text


def _step_ticks(last: int) -> list[tuple[float, int]]:
    steps = range(1, last + 1, (last + 9) // 10)
    return [((step - 1) / max(last - 1, 1), step) for step in steps]


def round_ticks(most: float) -> tuple[float, list[tuple[float, str]]]:
    """The end of an axis that reaches `most`, and at most six round numbers along it."""
    unit = 10.0 ** floor(log10(most / 5))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= most / 5)
    steps, digits = ceil(most / step), max(0, -floor(log10(step)))
    return steps * step, [(n / steps, f"{n * step:,.{digits}f}") for n in range(steps + 1)]
