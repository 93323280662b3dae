"""Comparisons, for a terminal."""

from itertools import groupby

from benchmark.analysis.snapshot import records
from benchmark.core.errors import InputError
from benchmark.report import columns
from benchmark.report.results import Results
from benchmark.report.text.summary import about_targets
from benchmark.report.text.terminal import column_table, wrapped


def comparison_text(tables: Results, by: str, scorer: str | None) -> str:
    snapshot, of_targets = tables.snapshot, by == "target"
    scorer = snapshot.scorer_named(scorer)
    rows = records(tables.compare(by), scorer=scorer)
    if not rows:
        what = "targets" if of_targets else "attackers"
        raise InputError(f"run {snapshot.run.id} has no two {what} with verdicts to compare")
    parts = []
    for target, own in groupby(rows, lambda row: row.get("target")):
        title = f"Attackers against {target}" if target else "Targets"
        lines = column_table(columns.COMPARISONS, list(own))
        parts.append(f"{wrapped(f'{title}, scored by {scorer}, in points of ASR')}\n{lines}")
    if scorer == snapshot.scorers[0]:
        parts.append(wrapped(" ".join(about_targets(tables)) if of_targets else tables.summary[0]))
    elif not of_targets:
        parts += [wrapped(str(tables.answer(target, scorer))) for target in snapshot.targets]
    problems = map(wrapped, tables.check_notes)
    return "\n\n".join([*problems, *parts, *map(wrapped, tables.run_and_pooling_notes)])
