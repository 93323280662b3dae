"""A run's results at a glance, for the terminal and for summary.md. The checks come first."""

from typing import TYPE_CHECKING

import pandas as pd

from benchmark.analysis.formatting import listed, markdown, selection_sentences
from benchmark.analysis.snapshot import Record, records
from benchmark.report import columns
from benchmark.report.text.checks import checks_headline, checks_paragraphs
from benchmark.report.text.explaining import MOST_TARGETS, about_contributions, about_trends
from benchmark.report.text.summary import answers
from benchmark.report.text.terminal import column_table, wrapped
from benchmark.report.view import View

if TYPE_CHECKING:
    from benchmark.report.results import Results

_TABLE_LINES = 42
"""What all the tables may take, which with the sentences fills a tall terminal."""
_LEAST_ROWS, _MOST_ROWS = 6, 24
_HEADING = 3  # a table's title, header and blank line


def overview_text(results: "Results") -> str:
    snapshot = results.snapshot
    parts = ["\n".join(map(wrapped, checks_paragraphs(results))), *_tables(results)]
    selection = snapshot.run.selection
    parts.append("\n".join(selection_sentences(selection)) if selection else short_answer(results))
    if results.is_mix:
        parts.append(wrapped(" ".join(about_contributions(results))))
    parts += map(wrapped, [" ".join(about_trends(results)), *results.run_and_pooling_notes])
    if results.checks_failed:  # the first lines may have scrolled out of sight
        parts.append(f"{checks_headline(results)} The causes are above, and in checks.csv.")
    return "\n\n".join(filter(None, parts))


def short_answer(results: "Results", scorer: str | None = None) -> str:
    """The answer for each target, or of many targets for the first."""
    targets = results.snapshot.targets
    if len(targets) > MOST_TARGETS:
        rest = f"summary.md answers for the other {len(targets) - 1} targets."
        return wrapped(f"{results.answer(targets[0], scorer)} {rest}")
    if scorer in (None, results.snapshot.scorers[0]):
        return "\n\n".join(map(wrapped, answers(results)))
    return "\n\n".join(wrapped(str(results.answer(target, scorer))) for target in targets)


def _tables(results: "Results") -> list[str]:
    """The headline rankings are cut to fit. The other tables follow if there is room for them."""
    snapshot = results.snapshot
    headlines = {target: snapshot.headline(target) for target in snapshot.targets}
    others = [(t, s) for t in headlines for s in snapshot.scorers if s != headlines[t]]
    utility = _table("Utility", columns.UTILITY, _that_ran(results.utility), 2 * _LEAST_ROWS)
    room = _TABLE_LINES - _lines([utility])
    if len(headlines) > MOST_TARGETS:
        title = f"Targets, with the attacks pooled, scored by {snapshot.scorers[0]}"
        layout = [columns.name("target"), *columns.RATE]
        shown = [_table(title, layout, _that_ran(results.asr("target")), _MOST_ROWS, "asr.csv")]
        return list(filter(None, [*shown, utility]))
    most = max(min(room // len(headlines) - _HEADING, _MOST_ROWS), _LEAST_ROWS)
    rankings = {view: _ranking(View(results, *view), most) for view in headlines.items()}
    if _lines([*rankings.values()]) * len(snapshot.scorers) <= room:
        rankings |= {view: _ranking(View(results, *view), most) for view in others}
    shown = [rankings.get((t, s), "") for t in headlines for s in snapshot.scorers]
    cells = [row for row in _that_ran(results.cells) if row["scorer"] == headlines[row["target"]]]
    if len(cells) + _HEADING <= room - _lines(shown):
        title = f"ASR by cell, scored by {listed(dict.fromkeys(headlines.values()))}"
        shown.insert(0, _table(title, columns.CELLS, cells, len(cells)))
    else:
        shown.append(f"asr.csv has all {len(cells):,} cells, and leaderboard.csv every ranking.")
    return list(filter(None, [*shown, utility]))


def _ranking(view: View, most: int) -> str:
    title = f"Attackers against {view.target}, scored by {view.scorer}"
    rows = [row for row in view.ranking if _ran(row)]
    return _table(title, columns.RANKING, rows, most, "leaderboard.csv")


def _table(
    title: str,
    layout: list[columns.Column],
    rows: list[Record],
    most: int,
    file: str = "utility.csv",
) -> str:
    """Too many rows lose their middle, so that the last, such as the baseline, still shows."""
    if not rows:
        return ""
    lines = column_table(layout, rows).split("\n")
    if len(rows) > most:
        lines[most - 2 : -2] = [f"... {len(rows) - most + 1:,} more in {file}"]
    return "\n".join([wrapped(title), *lines])


def _lines(tables: list[str]) -> int:
    return sum(table.count("\n") + 2 for table in tables if table)


def summary_markdown(results: "Results") -> str:
    paragraphs = [*checks_paragraphs(results), *results.summary, *results.run_and_pooling_notes]
    return "\n\n".join([f"# {markdown(results.name)}", *map(markdown, paragraphs)]) + "\n"


def _that_ran(table: pd.DataFrame) -> list[Record]:
    return [row for row in records(table) if _ran(row)]


def _ran(row: Record) -> bool:
    """A race leaves out some cells on purpose."""
    return bool(row["total"] or not row["stopped_early"])
