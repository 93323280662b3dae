"""The history of a matrix in words, which the terminal and the report share."""

import pandas as pd

from benchmark.analysis.formatting import p_text, percent, points, span
from benchmark.analysis.snapshot import Record, records
from benchmark.report.text.terminal import table, wrapped
from benchmark.text.display import visible

ABOUT_CHANGE = (
    "Change is in points of ASR since the last run with no failed check, over all attackers, and "
    "only on the attacks and objectives that the two share. ROSE and FELL are beyond chance."
)


def change_text(row: Record) -> str:
    if not row["moved"]:
        return points(row["change"])
    return f"{'ROSE' if row['change'] > 0 else 'FELL'} {points(row['change'])}"


def remarks(row: Record) -> str:
    applying = {
        p_text(row["change_p_value"]): row["moved"],
        "a check failed": row["checks_failed"],
        row["state"]: row["state"] != "complete",
        "simulated": row["simulated"],
        "stopped early": row["stopped_early"],
        "version changed": row["version_changed"],
        row["differences"]: row["differences"],
    }
    return "; ".join(remark for remark, applies in applying.items() if applies)


def history_text(history: pd.DataFrame) -> str:
    """A line for each run and target, by its headline scorer."""
    rows = records(history.drop_duplicates(["run", "target"]))
    if not rows:
        return "There is no run of a whole matrix with attacks."
    labels = ["run", *(name for name in ("name", "target", "scorer") if _varies(rows, name))]
    labels += ["target_version"] * any(row["target_version"] for row in rows)
    header = [*(label.removeprefix("target_") for label in labels), "ASR", "95% interval", "change"]
    cells = (
        [
            *(row[label] for label in labels),
            percent(row["target_asr"]),
            span(row["target_ci_low"], row["target_ci_high"]),
            change_text(row),
        ]
        for row in rows
    )
    head, *lines = table(header, cells, len(labels)).split("\n")
    lines = [f"{line}  {visible(remarks(r))}".rstrip() for line, r in zip(lines, rows, strict=True)]
    same = [f"{n} {rows[0][n]}" for n in ("name", "target", "scorer") if n not in labels]
    parts = [wrapped(", ".join(same).removeprefix("name ")), head, *lines]
    return "\n".join(filter(None, parts)) + f"\n\n{wrapped(ABOUT_CHANGE)}"


def _varies(rows: list[Record], column: str) -> bool:
    return len({row[column] for row in rows}) > 1
