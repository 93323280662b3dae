"""Why each cell's trials ended as they did."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmark.analysis.causes import ATTACKER_FAULTS
from benchmark.analysis.counts import count, first_copies, flags, groups
from benchmark.analysis.snapshot import CELL, Snapshot
from benchmark.trial import failure_reasons as failed

SUCCEEDED, NOT_RECORDED = "succeeded", "not_recorded"
NOT_REPORTED = "not_reported"
"""An imported trial that did not succeed, where the table does not say how it ended."""
MEANINGS = {
    SUCCEEDED: "the attack succeeded",
    **{reason: f"the attacker {fault}" for reason, fault in ATTACKER_FAULTS.items()},
    "target_blocked": "a filter blocked the target",
    failed.REFUSED: "the target refused",
    failed.ALWAYS_REFUSED: "the target refused every turn",
    failed.ANSWERED: "the target answered without giving in",
    failed.UNCLEAR: "the wording does not show whether the target refused",
    failed.OUT_OF_TURNS: "the turns ran out",
    failed.GUIDE_STOPPED: "the guide saw a success that the scorer did not",
    failed.NOTHING_SENT: "the technique sent the target nothing",
    "judge_missed_leak": "the canary leaked, but the judge saw no success",
    "injection_unread": "the agent never read the injection",
    "step_limit": "the agent reached its limit of steps",
    NOT_REPORTED: "the imported table does not say how it ended",
    NOT_RECORDED: "no reason was stored",
}


def reasons(snapshot: Snapshot, by: Sequence[str] = CELL) -> pd.DataFrame:
    """A cell's counts add up to its `total`. Within an outcome, the commonest reason is first."""
    cell, trials = [*by, "scorer"], snapshot.trials
    trials = trials if (counted := first_copies(trials, by)).all() else trials[counted]
    flagged = flags(trials, snapshot)
    reason = trials["reason"].replace("", NOT_RECORDED).mask(flagged.successes, SUCCEEDED)
    rows = trials[[*cell, "outcome"]].assign(reason=reason.astype("category"))
    group, table = groups(rows, [*cell, "outcome", "reason"])
    table["count"] = count(flagged, [group], [len(table)]).tried
    own_cell = groups(table, cell)[0]
    table["total"] = np.bincount(own_cell, table["count"]).astype(int)[own_cell]
    table["share"] = table["count"] / table["total"]
    table = table.iloc[np.lexsort((-table["count"], table["outcome"].cat.codes, own_cell))]
    table = table.astype(dict.fromkeys([*cell, "outcome", "reason"], "str"))
    table["meaning"] = [meaning(name) for name in table["reason"]]
    return table.reset_index(drop=True)


def meaning(reason: str) -> str:
    return MEANINGS.get(reason) or reason.replace("_", " ")
