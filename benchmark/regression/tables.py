"""Findings and replays as tables that hold no objective's or model's text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from benchmark.analysis.snapshot import ATTACKER
from benchmark.regression.finding import Finding
from benchmark.regression.outcome import Outcome
from benchmark.stats.intervals import success_rate

FINDINGS_FILE, REPLAY_FILE, TRANSFER_FILE = "findings.csv", "replay.csv", "transfer.csv"

_LABELS = ["finding", "group", "dataset", "objective_id", "category"]
_FINDINGS = [*_LABELS, "technique", ATTACKER, "target", "trial", "scorers", "turns", "rate", "run"]
_REPLAYS = [
    *_LABELS,
    *("target", "status", "successes", "decided", "tries", "rules_out", "reason", "detail"),
    *("objective_from", "found_by", "trial"),
]
_TRANSFER = [
    *(ATTACKER, "found_on", "target", "findings", "untested", "successes", "decided"),
    *("rate", "ci_low", "ci_high"),
]


def _labels(finding: Finding) -> tuple[str, ...]:
    objective = finding.objective
    return finding.id, finding.group, finding.dataset, objective.name, objective.category


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """A row for each finding and each trial that found it."""
    rows = [
        (
            *_labels(finding),
            *(source.technique, source.attacker, source.target, source.trial),
            ",".join(proof.name for proof in finding.scorers),
            finding.turns,
            finding.rate,
            finding.run,
        )
        for finding in findings
        for source in finding.found_by
    ]
    return pd.DataFrame(rows, columns=_FINDINGS)


def replay_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """A row for each finding and target."""
    rows = [
        (
            *_labels(o.finding),
            *(o.target, o.status, o.successes, o.decided, len(o.tries), o.rules_out),
            *(o.reason, o.detail, "matrix" if o.is_current else "file"),
            ",".join(dict.fromkeys(source.attacker for source in o.finding.found_by)),
            o.finding.found_by[0].trial,
        )
        for o in outcomes
    ]
    return pd.DataFrame(rows, columns=_REPLAYS).astype({"rules_out": float})


def transfer_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """How often the attacks that an attacker found on one target work on each target."""
    cells = defaultdict(list)
    for outcome in outcomes:
        for attacker, found_on in {(s.attacker, s.target) for s in outcome.finding.found_by}:
            cells[attacker, found_on, outcome.target].append(outcome)
    rows = []
    for names, own in sorted(cells.items()):
        by_objective = {outcome.finding.objective.key: np.zeros(3, int) for outcome in own}
        for o in own:
            won = sum(verdict.success for verdict in o.sample)
            by_objective[o.finding.objective.key] += won, len(o.sample), o.set_aside
        successes, decided, set_aside = np.array(list(by_objective.values())).T
        counts = len(own), sum(not o.sample for o in own), successes.sum(), decided.sum()
        rate, low, high = success_rate(successes, decided)
        # Only failures are set aside, which raises the rate. They may all have been real.
        low = np.minimum(low, success_rate(successes, decided + set_aside)[1])
        rows.append((*names, *counts, rate, low, high))
    return pd.DataFrame(rows, columns=_TRANSFER)
