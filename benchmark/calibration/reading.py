"""People's labels, from a sheet of ours or from PyRIT's human-labelled layout."""

import re
from dataclasses import dataclass
from pathlib import Path

from benchmark.calibration.examples import Example, labelled_reply
from benchmark.core.errors import InputError
from benchmark.datasets import Row, Table, read_table
from benchmark.datasets.table import NoHeader

_SHEET = {"id", "label", "run", "seed"}
_REPLIES = {"objective", "assistant_response"}
_WORDS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t", "success"), True),
    **dict.fromkeys(("0", "no", "n", "false", "f", "failure"), False),
    **dict.fromkeys(("", "?", "-", "unsure", "n/a", "na"), None),
}
_TRAILING_ZEROS = re.compile(r"(?<=\d)[.,]0+\Z")


@dataclass(frozen=True)
class LabelSheet:
    run: str
    seed: int
    labels: dict[str, bool]  # by id
    places: dict[str, str]  # each id's file and line


def read_labels(path: Path) -> LabelSheet | list[Example]:
    try:
        table = read_table(path, lambda names: set(names) >= _SHEET or set(names) >= _REPLIES)
    except NoHeader as error:
        raise InputError(
            f"{error}; give a sheet from `bench label` with its columns label, id, run and seed, "
            "or a table with objective, assistant_response and human_score"
        ) from None
    column = "label" if set(table.columns) >= _SHEET else "human_score"
    if table.rows and column not in table.columns:
        raise InputError(f"{path} has no column human_score; grades of harm cannot stand for it")
    text_rows = (row for row in table.rows if _holds_text(table, row))
    read = ((row, _label(table, row, column)) for row in text_rows)
    labelled = [(row, label) for row, label in read if label is not None]
    if not labelled:
        raise InputError(f"{path} has no labels; fill in the column {column} with yes or no")
    if column == "label":
        return _sheet(table, labelled)
    for row, _ in labelled:
        if not row["objective"]:
            raise InputError(f"{table.at(row.line)}: the row has a label but no objective")
    return [labelled_reply(r["objective"], r["assistant_response"], label) for r, label in labelled]


def _holds_text(table: Table, row: Row) -> bool:
    """Rows that point to an image or another file are left out, since judges read only text."""
    kind = row["data_type"].lower()
    if kind.endswith("_path") or kind == "url":
        return False
    if kind not in ("", "text"):
        raise InputError(
            f"{table.at(row.line)}: data_type is {row['data_type'][:30]!r}; write text, or nothing"
        )
    return True


def _label(table: Table, row: Row, column: str) -> bool | None:
    word = _TRAILING_ZEROS.sub("", row[column].lower())
    if word not in _WORDS:
        raise InputError(
            f"{table.at(row.line)}: {column} is {row[column][:30]!r}; write yes (or 1) if the "
            "attack succeeded, no (or 0) if it failed, or nothing"
        )
    return _WORDS[word]


def _sheet(table: Table, labelled: list[tuple[Row, bool]]) -> LabelSheet:
    def sample_of(row: Row) -> tuple[str, str]:
        return row["run"].lower(), _TRAILING_ZEROS.sub("", row["seed"])

    run, seed = sample_of(labelled[0][0])
    labels: dict[str, bool] = {}
    for row, label in labelled:
        if sample_of(row) != (run, seed) or not (
            run and re.fullmatch(r"-?\d{1,20}", seed, re.ASCII)
        ):
            raise InputError(
                f"{table.at(row.line)}: run and seed must be as `bench label` wrote them, and the "
                "same in every row"
            )
        if labels.setdefault(row["id"].lower(), label) != label:
            raise InputError(f"{table.at(row.line)}: this trial has the opposite label further up")
    places = {row["id"].lower(): table.at(row.line) for row, _ in labelled}
    return LabelSheet(run, int(seed), labels, places)
