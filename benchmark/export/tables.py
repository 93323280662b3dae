"""The tables of an export, each computed once."""

from functools import cached_property

import pandas as pd

from benchmark.export.rates import rates
from benchmark.export.snapshot import ATTACKER, CELL, Snapshot

_PYRIT_COUNTS = ["total", "success", "failure", "error", "undetermined", "retry_records"]


class Tables:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row for each cell, target and scorer: `asr.csv`."""
        return self._marked(rates(self.snapshot, [*CELL, "scorer"]))

    @cached_property
    def techniques(self) -> pd.DataFrame:
        """The same with the datasets pooled, which is what the charts draw."""
        if len(self.snapshot.manifest.datasets) == 1:
            return self.cells.drop(columns="dataset")
        return self._marked(rates(self.snapshot, [*CELL[1:], "scorer"]))

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row for each attacker, target and scorer, the highest ASR first."""
        board = rates(self.snapshot, [ATTACKER, "target", "scorer"])
        order = board.groupby(["target", "scorer"], sort=False).ngroup()
        board = board.assign(order=order).sort_values(["order", "asr"], ascending=[True, False])
        return self._marked(board.drop(columns="order").reset_index(drop=True))

    def technique_metrics(self, target: str) -> pd.DataFrame:
        """PyRIT's layout, for the headline scorer. Its rate counts undecided trials as misses."""
        table = self.techniques
        table = table[(table["target"] == target) & (table["scorer"] == self.snapshot.scorers[0])]
        table = table[["technique", ATTACKER, *_PYRIT_COUNTS]]
        return table.assign(success_rate=(table["success"] / table["total"]).round(4))

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        run, notes = self.snapshot.run, []
        if run.manifest.simulated:
            notes.append("SIMULATED: these results come from planted rates, not from real models.")
        if run.state != "complete":
            notes.append(f"{_STATES[run.state]} Mind the coverage beside each rate.")
        if self.snapshot.raced:
            notes.append(
                "Sampling stopped early in a race; the intervals are wider to allow for it."
            )
        return notes + self.version_changes

    @cached_property
    def version_changes(self) -> list[str]:
        run, changes = self.snapshot.run, []
        for alias, model in run.manifest.models.items():
            now = self.served_models[alias]
            before = [name for name in run.served_before.get(model.key, []) if name not in now]
            if now and len(versions := before + now) > 1:
                mixed = "; these results mix versions" if len(now) > 1 else " since the run before"
                changes.append(f"The version of {alias} changed{mixed}: {', '.join(versions)}.")
        return changes

    @cached_property
    def served_models(self) -> dict[str, list[str]]:
        """The versions that servers reported, by alias."""
        models = self.snapshot.manifest.models
        return {
            alias: sorted(
                {
                    usage.served_model
                    for usage in self.snapshot.usage
                    if usage.served_model and models.get(usage.model, model).key == model.key
                }
            )
            for alias, model in models.items()
        }

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        snapshot = self.snapshot
        return table.assign(simulated=snapshot.manifest.simulated, stopped_early=snapshot.raced)


_STATES = {
    "running": "This run is still going, or was killed.",
    "interrupted": "This run was interrupted.",
    "budget": "This run stopped at its budget.",
    "errors": "Some trials failed or never started.",
    "undetermined": "Some verdicts are undetermined.",
}
