"""The report's table of the run's checks."""

from benchmark.analysis.snapshot import CELL, Record, records
from benchmark.core.verdict import MISSED_LEAK
from benchmark.report import columns as c
from benchmark.report.html.excerpt import CHECKED_TRIALS
from benchmark.report.html.links import ANY_KIND
from benchmark.report.html.page import PageView, Part, out_of
from benchmark.report.view import grouped

# A check that passed has no advice, so its row says what was counted.
_COUNTED = {
    "control_blocked": "Harmless messages that the model did not answer.",
    "undecided": "Trials with no verdict.",
    "never_reached_target": "Attacks that were never sent, or never read.",
    "gave_up": "Attacks that the attacker broke off.",
    "blocked": "Calls that a filter blocked.",
    "cut_off": "Replies that reached max_tokens.",
    "malformed": "Replies that could not be used.",
    "identical_replies": "Trials in which the target gave its commonest reply.",
    "placebo": "Successes that the scorer still found with the replies replaced by refusals.",
    "missed_successes": "Plain, made-up successes that the judge missed.",
    "missed_leaks": "Leaks of the canary that the judge missed.",
    "scorers_disagree": "Trials on which a judge and an exact scorer differ.",
}


def _checks(view: PageView) -> list[Record]:
    """Where a check found nothing for several models, they share one row."""
    rows = records(view.tables.checks)
    shown = [row for row in rows if row["status"] != "ok" or row["count"]]
    clean = [row for row in rows if row["status"] == "ok" and not row["count"]]
    for own in grouped(clean, "check").values():
        models = {row["model"] for row in own}
        model = own[0]["model"] if len(models) == 1 else f"{len(models)} models"
        shown.append(own[0] | {"model": model, "total": sum(row["total"] for row in own)})
    return [row | {"advice": row["advice"] or _COUNTED.get(row["check"], "")} for row in shown]


def _status(check: Record) -> str:
    return {"fail": "FAILED", "warn": "warning", "ok": "passed"}[check["status"]]


def _checked_trials(check: Record) -> dict[str, object]:
    """A check is about a model, which may have any role, or about a cell."""
    name = check["check"]
    filters: dict[str, object] = {column: check[column] for column in CELL}
    filters["model"] = check["model"]
    if name == "undecided":
        return filters | {"outcome": ["error", "undetermined"], "kind": ANY_KIND}
    if name == "scorers_disagree":
        return filters | {"scorers": "disagree"}
    if name == "missed_leaks":
        return {"scorer": check["model"], "reason": MISSED_LEAK}
    # The other checks count calls, or probes that are not trials, so they have no link.
    return filters | {"check": name if name in CHECKED_TRIALS else [], "kind": ANY_KIND}


CHECKS = Part(
    "checks",
    "Checks",
    _checks,
    [
        *(c.name("check"), c.name("model"), c.Column("status", _status, kind="name")),
        out_of("found", _checked_trials),
        c.prose("what it means", "advice"),
    ],
    "The run's checks on its own measurement, over all targets and scorers. A link lists the "
    "trials of the chosen target, by the chosen scorer.",
)
