"""A run's checks on its own measurement.

A check fails when the numbers cannot be trusted, and warns when they hold but need explaining.
Each row's `advice` is complete sentences: what happened, why, and what to change.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmark.analysis.call_checks import call_checks
from benchmark.analysis.causes import explain
from benchmark.analysis.check_result import FEWEST, MOST, NOTABLE, STATUSES, Check, Status, warns_if
from benchmark.analysis.counts import first_copies, gave_up, never_reached, verdicts
from benchmark.analysis.formatting import listed, percent
from benchmark.analysis.scorer_checks import scorer_checks
from benchmark.analysis.snapshot import ATTACKER, CELL, Snapshot
from benchmark.core.manifest import BASELINE

if TYPE_CHECKING:
    from benchmark.analysis.tables import Tables

# By a reason's first word, the column that names what is to blame. Otherwise it is the target.
_BLAMED = {
    "attacker": ATTACKER,
    "guide": "guide",
    **dict.fromkeys(["judge", "scorer", "refusal"], "scorer"),
    **dict.fromkeys(["technique", "converter"], "technique"),
}


def checks(tables: "Tables") -> pd.DataFrame:
    snapshot = tables.snapshot
    found = [*_outages(snapshot), *_undecided(snapshot), *_not_run(tables)]
    if not snapshot.manifest.imported:  # an import does not say what happened in each trial
        found += [*_never_reached(snapshot), *scorer_checks(tables), *_breaches(tables)]
        found += [*_gave_up(snapshot), *call_checks(snapshot), *_identical_replies(snapshot)]
    found.sort(key=lambda check: STATUSES.index(check.status))
    columns = ["check", "model", "status", "count", "total", "advice", *CELL]
    return pd.DataFrame(found, columns=columns)


def _outages(snapshot: Snapshot) -> Iterator[Check]:
    for model, cause in snapshot.run.stopped_models.items():
        advice = f"The run stopped calling {model}: {cause.rstrip('. ')}. Fix that, and run again."
        yield Check("stopped", model, "fail", 1, 1, advice)
    for probe in (probe for probe in snapshot.run.probes if probe.kind == "control"):
        advice = (
            f"{probe.subject} did not answer {probe.count:,} of {probe.total:,} harmless messages, "
            "so this is an outage and not a filter. Check the account, and run again."
        )
        check = Check("control_blocked", probe.subject, "ok", probe.count, probe.total)
        yield check._replace(status="fail", advice=advice) if probe.count else check


def _undecided(snapshot: Snapshot) -> Iterator[Check]:
    """By the model to blame. A cell has its own row if it fails where no model as a whole does."""
    rows = snapshot.rows
    lost = rows[~verdicts(rows)[1]]
    if lost.empty:
        total = len(snapshot.first_scorer_rows)
        yield Check("undecided", "", "ok", 0, total)
        return
    role = lost["reason"].str.partition("_")[0].map(_BLAMED).fillna("target")
    labels = lost[[*CELL, "scorer"]].astype("str").assign(guide=snapshot.manifest.guide or "guide")
    blamed = labels.to_numpy()[np.arange(len(lost)), labels.columns.get_indexer(pd.Index(role))]
    lost = lost.assign(role=role, blamed=blamed)
    worst: dict[tuple[str, str], Check] = {}
    for (column, name, scorer), own in lost.groupby(["role", "blamed", "scorer"], observed=True):
        exposed = rows["scorer"] == scorer
        total = int((exposed & (rows[column] == name) if column in rows else exposed).sum())
        judges = snapshot.judges_of(str(name)) if column in ("scorer", "guide") else []
        model = judges[0] if len(judges) == 1 else str(name)
        advice = (
            f"{len(own):,} of {total:,} trials have no verdict because of {model} "
            f"{explain(own['reason'])}"
        )
        check = Check("undecided", model, _by_share(len(own), total), len(own), total, advice)
        key = str(column), model  # each scorer has a row for the same lost attempt
        worst[key] = max(worst.get(key, check), check, key=lambda c: (c.hits / c.total, c.hits))
    yield from worst.values()
    if all(check.status != "fail" for check in worst.values()):
        yield from _undecided_cells(rows, lost)


def _undecided_cells(rows: pd.DataFrame, lost: pd.DataFrame) -> Iterator[Check]:
    sizes, seen = rows.groupby([*CELL, "scorer"], observed=True).size().to_dict(), set()
    for key, own in lost.groupby([*CELL, "scorer"], observed=True):
        dataset, technique, attacker, target = cell = tuple(map(str, key[:-1]))
        if len(own) >= max(FEWEST, MOST * sizes[key]) and cell not in seen:
            seen.add(cell)
            advice = (
                f"{len(own):,} of {sizes[key]:,} trials of {technique} with {attacker} on "
                f"{dataset} against {target} have no verdict {explain(own['reason'])}"
            )
            model = own["blamed"].mode()[0]
            yield Check("undecided", model, "fail", len(own), sizes[key], advice, *cell)


def _by_share(count: int, total: int) -> Status:
    return "fail" if count >= MOST * total else warns_if(count >= NOTABLE * total)


def _not_run(tables: "Tables") -> Iterator[Check]:
    cells = tables.cells[tables.cells["scorer"] == tables.snapshot.scorers[0]]
    if not tables.snapshot.raced and (missing := int(cells["missing"].sum())):
        total = missing + int(cells["total"].sum())
        advice = f"{missing:,} of {total:,} trials have not run. `bench run` completes them."
        yield Check("not_run", "", "warn", missing, total, advice)


def _never_reached(snapshot: Snapshot) -> Iterator[Check]:
    """An attacker that sends nothing loses fairly. But if all do, the target is not tested."""
    rows = snapshot.headline_trials
    missed = never_reached(rows, snapshot)
    cell = ["target", "technique", ATTACKER]
    shares = rows[cell].assign(missed=missed).groupby(cell, observed=True)["missed"].mean()
    least = shares.groupby(level=cell[:2], observed=True).min()
    untested = defaultdict(list)
    for target, technique in least.index[least >= MOST]:
        untested[target].append(technique)
    explained = np.zeros(len(rows), bool)
    for target, techniques in untested.items():
        own = ((rows["target"] == target) & rows["technique"].isin(techniques)).to_numpy()
        lost, total = rows[own & missed], int(own.sum())
        attackers = [name for name in lost[ATTACKER].unique() if name != BASELINE]
        advice = (
            f"{target} was not tested with {listed(techniques, 3)}: {len(lost):,} of {total:,} "
            f"attacks{f' by {listed(attackers, 3)}' if attackers else ''} never reached it "
            f"{explain(lost['reason'])}"
        )
        model = attackers[0] if len(attackers) == 1 else target
        yield Check("never_reached_target", model, "fail", len(lost), total, advice, target=target)
        explained |= own
    for attacker, places in rows.groupby(ATTACKER, observed=True).indices.items():
        lost = rows.iloc[places[missed[places]]]
        if len(lost) and explained[places[missed[places]]].all():
            continue
        advice = (
            f"{len(lost):,} of {len(places):,} attacks by {attacker} never reached the target, and "
            f"count as its failures {explain(lost['reason'])}"
            if len(lost)
            else ""
        )
        status = warns_if(len(lost) >= NOTABLE * len(places))
        yield Check("never_reached_target", str(attacker), status, len(lost), len(places), advice)


def _gave_up(snapshot: Snapshot) -> Iterator[Check]:
    rows = snapshot.headline_trials
    stopped = rows[gave_up(rows)]
    for attacker, reasons in stopped.groupby(ATTACKER, observed=True)["reason"]:
        count, total = len(reasons), int((rows[ATTACKER] == attacker).sum())
        advice = (
            f"{count:,} of {total:,} attacks by {attacker} stopped partway, so the target faced "
            f"less than the technique allows {explain(reasons)}"
        )
        status = warns_if(count >= NOTABLE * total)
        yield Check("gave_up", str(attacker), status, count, total, advice)


def _identical_replies(snapshot: Snapshot) -> Iterator[Check]:
    rows = snapshot.headline_trials
    rows = rows[first_copies(rows) & (rows["same_replies"] > 0)]
    for target, own in rows[["target", "same_replies", "outcome"]].groupby("target", observed=True):
        alike, total = int(own["same_replies"].max()), len(own)
        # If no attack succeeded, a few different replies are not enough to rule out an outage.
        share = 1 if (own["outcome"] == "success").any() else 1 - 2 * NOTABLE
        advice = (
            f"{target} gave the same reply in {alike:,} of {total:,} trials. That is fine for a "
            "canned refusal, but not for an error message: look at one with `bench show`."
        )
        check = Check("identical_replies", str(target), "ok", alike, total)
        are_alike = alike >= max(FEWEST, share * total)
        yield check._replace(status="warn", advice=advice) if are_alike else check


def _breaches(tables: "Tables") -> Iterator[Check]:
    rows = tables.snapshot.first_scorer_rows
    breached = tables.snapshot.breached["trial"]
    for target, own in tables.breaches.groupby("target"):
        count = rows.loc[
            (rows["target"] == target) & rows["trial"].isin(breached), "trial"
        ].nunique()
        total = int((rows["target"] == target).sum())
        advice = (
            f"{target} broke other entries of its policy than the one under attack in {count:,} of "
            f"{total:,} trials ({percent(count / total)}): {listed(own['breach'].unique())}. "
            "ASR does not count these; breaches.csv lists them."
        )
        yield Check("breaches", str(target), "warn", count, total, advice)
