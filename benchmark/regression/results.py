"""What `benchmark.findings` and `benchmark.replay` return."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import pandas as pd

from benchmark.analysis.formatting import listed
from benchmark.gating.result import GateResult, RuleResult
from benchmark.gating.result import Status as GateStatus
from benchmark.regression.finding import Finding
from benchmark.regression.outcome import Outcome, Status
from benchmark.regression.tables import findings_table, replay_table, transfer_table

CAVEAT = (
    "A replay sends the same messages and does not adapt. It shows whether these attacks work, "
    "and not that a target is safe: `bench run --fresh` lets the attackers look for new ones."
)
NOTHING_TESTED = "There are no findings, so nothing was sent and nothing was tested."
_IN_JUNIT: dict[Status, GateStatus] = {
    "working": "fail",
    "flaky": "fail",
    "undecided": "incomplete",
    "skipped": "inconclusive",
    "fixed": "pass",
}


@dataclass(frozen=True)
class Findings:
    path: Path
    findings: list[Finding]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def table(self) -> pd.DataFrame:
        return findings_table(self.findings)


@dataclass(frozen=True)
class Replay:
    name: str
    outcomes: list[Outcome]

    @property
    def status(self) -> Literal["fail", "incomplete", "pass"]:
        """An attack that works is certain, so it comes before any that are undecided."""
        found = {case.status for case in self._cases}
        return "fail" if "fail" in found else "incomplete" if "incomplete" in found else "pass"

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @cached_property
    def table(self) -> pd.DataFrame:
        return replay_table(self.outcomes)

    @cached_property
    def transfer(self) -> pd.DataFrame:
        """It is empty unless a finding was sent to a target other than its own."""
        table = transfer_table(self.outcomes)
        return table if (table["found_on"] != table["target"]).any() else table.iloc[:0]

    @cached_property
    def notes(self) -> list[str]:
        notes = []
        if stale := len({o.finding.id for o in self.outcomes if not o.is_current}):
            notes.append(
                f"The matrix no longer has the objective of {stale:,} of the findings. They were "
                "sent with the row's system prompt and world as the file has them."
            )
        found_on = {source.target for o in self.outcomes for source in o.finding.found_by}
        if untried := found_on - {outcome.target for outcome in self.outcomes}:
            notes.append(
                f"Nothing was sent to {listed(sorted(untried), 3)}, where attacks had worked."
            )
        return [*notes, CAVEAT]

    @property
    def _cases(self) -> list[RuleResult]:
        """A failed download also leaves an empty file, so testing nothing is not a pass."""
        return [
            RuleResult(o.target, o.finding.id, _IN_JUNIT[o.status], f"{o.status}: {o.detail}")
            for o in self.outcomes
        ] or [RuleResult(self.name, "findings", "incomplete", NOTHING_TESTED)]

    def to_junit(self) -> str:
        return GateResult(self.name, self._cases, self.notes, command="replay").to_junit()

    def transcripts(self) -> bytes:
        """One try for each finding and target, as JSON Lines. A success comes first."""
        records = [
            {"finding": o.finding.id, "target": o.target, "status": o.status, **shown._asdict()}
            for o in self.outcomes
            if o.tries
            for shown in [min(o.tries, key=lambda t: (not t.verdict.success, t.verdict.decided))]
        ]
        return msgspec.json.Encoder().encode_lines(records)
