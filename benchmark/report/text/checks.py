"""A run's checks in sentences."""

from typing import TYPE_CHECKING

from benchmark.analysis.snapshot import Record, records

if TYPE_CHECKING:
    from benchmark.analysis.tables import Tables

_MOST_SHOWN = 6


def problems(tables: "Tables") -> list[Record]:
    """The checks that failed, and then those that warn."""
    return [check for check in records(tables.checks) if check["status"] != "ok"]


def checks_headline(tables: "Tables") -> str:
    statuses = [check["status"] for check in problems(tables)]
    if failed := statuses.count("fail"):
        return f"{_counted(failed, 'check')} failed, so do not rely on these numbers."
    if statuses:
        return f"Checks passed, with {_counted(len(statuses), 'warning')}."
    return "All checks passed."


def checks_paragraphs(tables: "Tables") -> list[str]:
    """One line for a healthy run. Otherwise each problem follows it, with its cause and fix."""
    labels = {"fail": "FAILED", "warn": "Warning"}
    found = [f"{labels[check['status']]}: {check['advice']}" for check in problems(tables)]
    if len(found) > _MOST_SHOWN + 1:
        found[_MOST_SHOWN:] = [f"checks.csv has {len(found) - _MOST_SHOWN:,} more."]
    return [checks_headline(tables), *found]


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
