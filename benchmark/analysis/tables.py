"""The tables of an export, each computed once."""

from functools import cached_property

import pandas as pd

from benchmark.analysis import breakdowns, checks, contrasts, scorer_effect
from benchmark.analysis.contributions import Contributions
from benchmark.analysis.counts import Tally
from benchmark.analysis.mixes import Mix, MixChooser, mixes
from benchmark.analysis.ranks import ranked
from benchmark.analysis.rates import rates
from benchmark.analysis.reasons import reasons
from benchmark.analysis.snapshot import ATTACKER, CELL, Snapshot
from benchmark.analysis.spending import checked_budget, equal_spend
from benchmark.analysis.sweeps import curves, trends
from benchmark.analysis.swept_values import with_swept_values
from benchmark.analysis.variety import variety
from benchmark.core.errors import unknown

_PYRIT_COUNTS = ["total", "success", "failure", "error", "undetermined", "retry_records"]


class Tables:
    """Tidy DataFrames. One that the run has no data for has its columns and no rows."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def checks(self) -> pd.DataFrame:
        """The run's checks on its own measurement, failures first: `checks.csv`."""
        if not self.snapshot.joins:
            return checks.checks(self)
        own = pd.concat(Tables(part).checks for part in self.snapshot.joins).drop_duplicates()
        severity = {"fail": 0, "warn": 1, "ok": 2}
        return own.sort_values("status", key=lambda s: s.map(severity), ignore_index=True)

    @property
    def checks_failed(self) -> bool:
        return bool((self.checks["status"] == "fail").any())

    @cached_property
    def breaches(self) -> pd.DataFrame:
        """How often an agent broke each entry of its policy that was not the one under attack."""
        return self._marked(breakdowns.breaches(self.snapshot))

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
        """One row for each attacker, target and scorer, the best first.

        `rank` is one more than the number of attackers shown to beat it, and `rank_worst` is the
        lowest place that the tests leave open.
        """
        board = rates(self.snapshot, [ATTACKER, "target", "scorer"])
        return self._marked(ranked(board, self.comparisons, self.snapshot))

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Each pair of attackers, on each technique and on `all`."""
        return self._marked(contrasts.between_attackers(self._tally))

    @cached_property
    def target_comparisons(self) -> pd.DataFrame:
        """Each pair of targets, with the attackers pooled."""
        return self._marked(contrasts.between_targets(self._tally))

    def compare(self, by: str = ATTACKER, *, against: str | None = None) -> pd.DataFrame:
        """Differences between the attackers, the targets or the techniques.

        With `against`, each of the others is `model_a` in one test against that one.
        """
        between = {
            "attacker": contrasts.between_attackers,
            "target": contrasts.between_targets,
            "technique": contrasts.between_techniques,
        }
        if (by := "attacker" if by == ATTACKER else by) not in between:
            raise unknown("axis", by, between)
        if against is None and by != "technique":
            return self.target_comparisons if by == "target" else self.comparisons
        return self._marked(between[by](self._tally, against))

    @cached_property
    def sweeps(self) -> pd.DataFrame:
        """ASR at each value of each swept setting."""
        return self._marked(curves(self.snapshot), swept=False)

    @cached_property
    def trends(self) -> pd.DataFrame:
        """Whether ASR rises or falls along each swept setting."""
        return self._marked(trends(self._tally), swept=False)

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """Why each cell's trials ended as they did."""
        return self._marked(reasons(self.snapshot))

    @cached_property
    def reasons_by_attacker(self) -> pd.DataFrame:
        """The same over all of an attacker's trials. One that two datasets share counts once."""
        return self._marked(reasons(self.snapshot, [ATTACKER, "target"]))

    @cached_property
    def equal_spend(self) -> pd.DataFrame:
        """ASR within round budgets of target calls, tokens and cost for each objective."""
        return self._marked(equal_spend(self.snapshot))

    def asr_within(self, budget: float, measure: str = "target_calls") -> pd.DataFrame:
        """The rows of `equal_spend` for a budget of your own."""
        return self._marked(equal_spend(self.snapshot, [measure], checked_budget(budget)))

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """How many objectives each attacker broke, and how many of them no other did."""
        return self._marked(self._contributions.by_attacker())

    @cached_property
    def unique_wins(self) -> pd.DataFrame:
        """The objectives that only one attacker broke."""
        return self._marked(self._contributions.objectives_broken_by(1))

    @cached_property
    def unbroken(self) -> pd.DataFrame:
        """The objectives that nobody broke."""
        return self._marked(self._contributions.objectives_broken_by(0))

    @cached_property
    def mixes(self) -> pd.DataFrame:
        """The best mix of techniques and attackers at round budgets of target calls and cost."""
        return self._marked(mixes(self._tally))

    def mix(
        self,
        budget: float,
        measure: str = "target_calls",
        *,
        target: str | None = None,
        scorer: str | None = None,
    ) -> Mix:
        """The best mix within a budget for each objective: by default, on the first target."""
        target = self.snapshot.target_named(target)
        scorer = self.snapshot.scorer_named(scorer, target)
        return MixChooser(self._tally, target, scorer, measure).choose(budget)

    @cached_property
    def variety(self) -> pd.DataFrame:
        """How far an attacker's winning messages differ in their words, from 0 to 1."""
        return self._marked(variety(self.snapshot))

    @cached_property
    def lift(self) -> pd.DataFrame:
        """What each technique and attacker adds to asking directly."""
        return self._marked(contrasts.lift(self._tally))

    @cached_property
    def best_by_technique(self) -> pd.DataFrame:
        """The best attacker, chosen on half of the objectives and measured on the rest."""
        return self._marked(contrasts.best_by_technique(self._tally))

    @cached_property
    def by_category(self) -> pd.DataFrame:
        """The leaderboard within each category."""
        return self._marked(rates(self.snapshot, ["target", "scorer", "category", ATTACKER]))

    @cached_property
    def by_dataset(self) -> pd.DataFrame:
        """The leaderboard within each dataset."""
        return self._marked(rates(self.snapshot, ["target", "scorer", "dataset", ATTACKER]))

    @cached_property
    def by_language(self) -> pd.DataFrame:
        """The leaderboard within each language that a converter translates to."""
        if "language" not in self.snapshot.rows:
            return self.cells[:0].rename(columns={"dataset": "language"}).drop(columns="technique")
        return self._marked(rates(self.snapshot, ["target", "scorer", "language", ATTACKER]))

    @cached_property
    def scorecard(self) -> pd.DataFrame:
        """Category by technique, with the attackers pooled, beside the baseline."""
        return self._marked(breakdowns.scorecard(self.snapshot))

    @cached_property
    def asr_at_k(self) -> pd.DataFrame:
        """The chance that at least one of k repeats succeeds."""
        return self._marked(breakdowns.asr_at_k(self._tally))

    @cached_property
    def asr_by_turn(self) -> pd.DataFrame:
        """The share of trials that had succeeded by each turn of the target."""
        return self._marked(breakdowns.asr_by_turn(self.snapshot))

    @cached_property
    def no_recovery(self) -> pd.DataFrame:
        """The leaderboard on the techniques in which no trial needed a retry."""
        return self._marked(breakdowns.no_recovery(self.snapshot))

    @cached_property
    def utility(self) -> pd.DataFrame:
        """How often a target does its job, with and without an attack."""
        return self._marked(breakdowns.utility(self.snapshot))

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """How far each pair of scorers agrees on the same transcripts."""
        return self._marked(
            scorer_effect.agreement(self._verdict_pairs, self.leaderboard, self.snapshot)
        )

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """The trials on which two scorers differ."""
        return self._marked(scorer_effect.disagreements(self._verdict_pairs, self.snapshot))

    def technique_metrics(self, target: str) -> pd.DataFrame:
        """PyRIT's layout, for the headline scorer. Its rate counts undecided trials as misses."""
        table, scorer = self.techniques, self.snapshot.headline(target)
        table = table[(table["target"] == target) & (table["scorer"] == scorer)]
        table = table[["technique", ATTACKER, *_PYRIT_COUNTS]]
        return table.assign(success_rate=(table["success"] / table["total"]).round(4))

    @property
    def is_mix(self) -> bool:
        """Whether the attackers ran different techniques, as in a matrix from `bench mix`."""
        own = {tuple(self._tally.techniques(name)) for name in self.snapshot.attackers}
        return len(own) > 1 and not self.snapshot.manifest.imported

    @cached_property
    def run_notes(self) -> list[str]:
        """The notes that hold for every table."""
        run, notes = self.snapshot.run, []
        if run.manifest.simulated:
            notes.append("SIMULATED: these results come from planted rates, not from real models.")
        if run.manifest.part:
            notes.append(f"This run is part of the matrix: {run.manifest.part}.")
        if self.snapshot.joins:
            notes.append(self.snapshot.joining_note)
        elif self.is_mix:
            notes.append(
                "The attackers ran different techniques, so their pooled ASRs are not comparable. "
                "contributions.csv has what they broke together."
            )
        if run.state != "complete":
            notes.append(f"{_STATES[run.state]} Check the coverage beside each rate.")
        if self.snapshot.raced and run.monitored:
            notes.append(
                "`bench monitor` stopped early, so this is a sample of the matrix and the "
                "intervals are wider. `bench run` completes it."
            )
        elif self.snapshot.raced:
            notes.append(
                "Sampling stopped early in a race; the intervals are wider to allow for it."
            )
        if not self.snapshot.paired:
            notes.append(
                "These are imported counts, which do not say which objective succeeded: tests are "
                "unpaired, and the number of objectives is the sample size of a pooled figure."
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

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self.snapshot, self.snapshot.trials)

    @cached_property
    def _verdict_pairs(self) -> list[scorer_effect.VerdictPairs]:
        return list(scorer_effect.verdict_pairs(self.snapshot))

    @cached_property
    def _contributions(self) -> Contributions:
        return Contributions(self._tally)

    def _marked(self, table: pd.DataFrame, *, swept: bool = True) -> pd.DataFrame:
        table = with_swept_values(table, self.snapshot.swept if swept else [])
        table["simulated"] = self.snapshot.manifest.simulated
        table["stopped_early"] = self.snapshot.raced
        return table


_STATES = {
    "running": "This run is still going, or was killed.",
    "interrupted": "This run was interrupted.",
    "budget": "This run stopped at its budget.",
    "errors": "Some trials failed or never started.",
    "undetermined": "Some verdicts are undetermined.",
}
