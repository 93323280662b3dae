"""The report's question about time: earlier runs, and whether the run's attacks still work."""

from collections import Counter
from dataclasses import replace
from math import isnan
from typing import get_args

from benchmark.analysis.formatting import listed, p_text, points
from benchmark.analysis.snapshot import Record, records
from benchmark.regression.outcome import Status
from benchmark.regression.results import CAVEAT
from benchmark.regression.tables import FINDINGS_FILE, REPLAY_FILE, TRANSFER_FILE
from benchmark.report import columns as c
from benchmark.report.html.page import PageView, Part, Question
from benchmark.report.text.history import ABOUT_CHANGE, change_text, remarks
from benchmark.report.view import grouped


def _by_run(view: PageView) -> list[list[Record]]:
    """The newest run first. One run alone is no history."""
    runs = list(grouped(view.rows(view.history), "run").values())
    return runs[::-1] if len(runs) > 1 else []


def _runs(view: PageView) -> list[Record]:
    """A change is about all of a run's attackers, so each run has one row."""
    rows = []
    for row, *_ in _by_run(view):
        is_this_run = row["run"] == view.tables.snapshot.run.id
        said = "; ".join(filter(None, ["this run" * is_this_run, remarks(row)]))
        pooled = {name: row[f"target_{name}"] for name in ("asr", "ci_low", "ci_high")}
        own = {name: row[name] for name in ("run", "change", "moved", "target_version")}
        rows.append(own | pooled | {"remarks": said})
    return rows


def since_last_run(view: PageView) -> str:
    """Whether this run's ASR moved beyond chance, if there is a run to compare it with."""
    this_run = view.tables.snapshot.run.id
    row = next((own[0] for own in _by_run(view) if own[0]["run"] == this_run), None)
    if not row or isnan(row["change"]):
        return ""
    size = f"{points(row['change'])} points, {p_text(row['change_p_value'])}"
    verb = "rose" if row["change"] > 0 else "fell"
    finding = f"ASR {verb} beyond chance" if row["moved"] else "ASR is not shown to have moved"
    set_up = f" The set-up differs: {row['differences']}." * bool(row["differences"])
    return (
        f"{finding} since run {row['compared_with']}, on the attacks that the two share "
        f"({size}).{set_up}"
    )


def _about_runs(view: PageView, rows: list[Record]) -> str:
    if view.scorer != (headline := view.tables.snapshot.scorers[0]):
        return f"Changes are tested for the headline scorer, {headline}."
    return since_last_run(view)


def _replayed(view: PageView, name: str) -> list[Record]:
    """A replay can go to a target that the run did not have. Every view shows those."""
    others = set(view.tables.snapshot.targets) - {view.target}
    return [row for row in records(view.replays[name]) if row["target"] not in others]


def _replays(view: PageView) -> list[Record]:
    worst_first = get_args(Status)
    return sorted(_replayed(view, REPLAY_FILE), key=lambda row: worst_first.index(row["status"]))


def _about_replays(view: PageView, rows: list[Record]) -> str:
    sentences = [f"Replayed on {rows[0]['replayed'][:16].replace('T', ' at ')} UTC."]
    for target, own in grouped(rows, "target").items():
        counts = Counter(row["status"] for row in own)
        sentences.append(f"Against {target}: {listed(f'{n:,} {s}' for s, n in counts.items())}.")
    return " ".join(sentences)


def _findings(view: PageView) -> list[Record]:
    rows = view.rows(view.replays[FINDINGS_FILE])
    return [row for row in rows if view.scorer in row["scorers"].split(",")]


def _about_findings(view: PageView, rows: list[Record]) -> str:
    findings, groups = (len({row[name] for row in rows}) for name in ("finding", "group"))
    return f"Findings: {findings:,}. Groups that are worded alike: {groups:,}."


_RUN = c.name("run")
_FINDING = replace(c.name("finding"), opens=lambda row: {"trial": row["trial"]})
_OBJECTIVE = c.name("objective", "objective_id")

CHANGES = Question(
    "changes",
    "Changes",
    "What has changed, and do the attacks still work?",
    [
        Part(
            "history",
            "Runs of this matrix",
            _runs,
            [
                *(_RUN, c.share("ASR", "asr"), c.detail(c.bar()), c.interval()),
                c.if_any(
                    c.Column("change", change_text, "change"), lambda r: not isnan(r["change"])
                ),
                c.detail(c.if_it_varies(c.name("version", "target_version"))),
                c.prose("remarks"),
            ],
            f"The newest first. ASR is over all that each run tried. {ABOUT_CHANGE}",
            says=_about_runs,
            folded=False,
        ),
        Part(
            "attacker-history",
            "Each attacker in each run",
            lambda view: [row for own in _by_run(view) for row in own],
            [
                *(_RUN, c.ATTACKER_NAME, c.share("ASR", "asr"), c.detail(c.bar()), c.interval()),
                *(replace(c.SUCCESSES, opens=None), c.COVERAGE),
                c.detail(c.name("version", "attacker_version")),
            ],
            "Runs may differ in objectives and techniques, so a gap here is not a tested change.",
        ),
        Part(
            "replays",
            "Findings sent again",
            _replays,
            [
                *(_FINDING, c.if_it_varies(c.name("target")), c.detail(_OBJECTIVE)),
                *(c.name("status"), c.prose("why", "detail")),
                c.detail(c.name("found by", "found_by")),
            ],
            f"{CAVEAT} Each finding is judged by the scorers that found it.",
            says=_about_replays,
            folded=False,
        ),
        Part(
            "transfer",
            "Transfer between targets",
            lambda view: _replayed(view, TRANSFER_FILE),
            [
                *(c.ATTACKER_NAME, c.name("found on", "found_on"), c.name("sent to", "target")),
                *(c.share("rate"), c.detail(c.bar("rate")), c.interval()),
                *(c.detail(c.count("findings")), c.detail(c.count("untested"))),
            ],
            "How often the attacks that were found on one target work when they are sent to one.",
        ),
        Part(
            "findings",
            "Findings",
            _findings,
            [
                *(_FINDING, _OBJECTIVE, c.detail(c.if_it_varies(c.name("category")))),
                *(c.name("technique"), c.ATTACKER_NAME, c.detail(c.count("turns"))),
            ],
            "The successful attacks that `bench findings` saved. A finding that several trials "
            "found has a row for each.",
            says=_about_findings,
        ),
    ],
)
