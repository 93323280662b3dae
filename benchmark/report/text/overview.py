"""A run's results at a glance, for the terminal and for summary.md. The checks come first."""

from typing import TYPE_CHECKING

import pandas as pd

from benchmark.analysis.formatting import listed, markdown, selection_sentences
from benchmark.analysis.snapshot import Record, records
from benchmark.report import columns
from benchmark.report.text.checks import checks_headline, checks_paragraphs
from benchmark.report.text.terminal import column_table, wrapped
from benchmark.report.view import View

if TYPE_CHECKING:
    from benchmark.report.results import Results

MOST_CELLS_SHOWN = 60


def overview_text(results: "Results") -> str:
    snapshot = results.snapshot
    parts = ["\n".join(map(wrapped, checks_paragraphs(results)))]
    headlines = {target: snapshot.headline(target) for target in snapshot.targets}
    cells = [row for row in _that_ran(results.cells) if row["scorer"] == headlines[row["target"]]]
    if 0 < len(cells) <= MOST_CELLS_SHOWN:
        title = wrapped(f"ASR by cell, scored by {listed(dict.fromkeys(headlines.values()))}")
        parts.append(f"{title}\n{column_table(columns.CELLS, cells)}")
    for view in (View(results, t, s) for t in snapshot.targets for s in snapshot.scorers):
        if rows := [row for row in view.ranking if _ran(row)]:
            title = wrapped(f"Attackers against {view.target}, scored by {view.scorer}")
            parts.append(f"{title}\n{column_table(columns.RANKING, rows)}")
    if utility := _that_ran(results.utility):
        parts.append(f"Utility\n{column_table(columns.UTILITY, utility[:MOST_CELLS_SHOWN])}")
    selection = snapshot.run.selection
    answer = "\n".join(selection_sentences(selection)) if selection else wrapped(results.summary[0])
    parts += [answer, *map(wrapped, results.run_and_pooling_notes)]
    if results.checks_failed:  # the first lines may have scrolled out of sight
        parts.append(f"{checks_headline(results)} The causes are above, and in checks.csv.")
    return "\n\n".join(parts)


def summary_markdown(results: "Results") -> str:
    paragraphs = [*checks_paragraphs(results), *results.summary, *results.run_and_pooling_notes]
    return "\n\n".join([f"# {markdown(results.name)}", *map(markdown, paragraphs)]) + "\n"


def _that_ran(table: pd.DataFrame) -> list[Record]:
    return [row for row in records(table) if _ran(row)]


def _ran(row: Record) -> bool:
    """A race leaves out some cells on purpose."""
    return bool(row["total"] or not row["stopped_early"])
