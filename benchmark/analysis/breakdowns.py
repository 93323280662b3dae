"""ASR by category, repeats, turn and recovery, and the tables of utility and breaches."""

import numpy as np
import pandas as pd

from benchmark.analysis.counts import Tally, codes, count, estimate, first_copies, flags, verdicts
from benchmark.analysis.rates import grouped_rates, rates
from benchmark.analysis.snapshot import ATTACKER, CELL, Snapshot
from benchmark.stats.best_of import success_at_k

_VIEW = ["target", "scorer"]
_CURVE = [*_VIEW, "technique", ATTACKER]
_ESTIMATE = ["asr", "ci_low", "ci_high"]
_COUNTS = ["total", "success", "failure", "error", "undetermined"]
_KS = (*range(1, 11), 20, 50, 100, 200, 500)
_REFUSALS = ("target_refused", "target_blocked")


def scorecard(snapshot: Snapshot) -> pd.DataFrame:
    place = [*_VIEW, "category"]
    card = rates(snapshot, [*place, "technique"])
    card = card[[*place, "technique", *_COUNTS, *_ESTIMATE, "coverage", "objectives"]]
    plain = card.loc[card["technique"] == snapshot.baseline, [*place, *_ESTIMATE]]
    plain = plain.rename(columns={name: f"baseline_{name}" for name in _ESTIMATE})
    return card.merge(plain, how="left", on=place)


def asr_at_k(tally: Tally) -> pd.DataFrame:
    snapshot, repeats = tally.snapshot, tally.snapshot.manifest.repeats
    ks = [*(k for k in _KS if k < repeats), repeats] if repeats > 1 else []
    records = [
        (*view, technique, attacker, k, *success_at_k(*side, k, anytime=snapshot.raced), enough)
        for view in tally.views()
        for technique, attacker in (tally.cells() if ks else ())
        for side in [tally.side(*view, attacker, technique)]
        for k in ks
        if (enough := int((side[1] >= k).sum()))
    ]
    return pd.DataFrame(records, columns=[*_CURVE, "k", *_ESTIMATE, "objectives"])


def asr_by_turn(snapshot: Snapshot) -> pd.DataFrame:
    """Only techniques that took more than one turn have a curve."""
    trials, records = snapshot.trials, []
    technique, turns = codes(trials["technique"]), trials["turns"].to_numpy()
    longest = np.zeros(len(trials["technique"].cat.categories), int)
    np.maximum.at(longest, technique, turns)
    flagged, shape = flags(trials, snapshot), (len(trials["objective_key"].cat.categories), 1)
    won, decided = flagged.known
    kept = np.flatnonzero(decided & (longest[technique] > 1) & first_copies(trials))
    won_at = np.where(won, trials["success_turn"].to_numpy(float, na_value=np.nan), np.inf)
    won_at = np.where(np.isnan(won_at), turns, won_at)
    objective = codes(trials["objective_key"])
    labels = trials[_CURVE].iloc[kept]
    groups = labels.groupby(_CURVE, observed=True).indices.values()
    for members in sorted(groups, key=lambda members: members[0]):
        rows, names = kept[members], labels.iloc[members[0]].tolist()
        own, places = flagged.at(rows), (objective[rows], np.zeros(len(rows), int))
        for turn in range(1, longest[technique[rows[0]]] + 1):
            so_far = count(own._replace(successes=won_at[rows] <= turn), places, shape)
            found = estimate(so_far.known, snapshot)
            records.append((*names, turn, *found, int(so_far.successes.sum()), len(rows)))
    return pd.DataFrame(records, columns=[*_CURVE, "turn", *_ESTIMATE, "success", "decided"])


def no_recovery(snapshot: Snapshot) -> pd.DataFrame:
    """Whole techniques are left out, for every attacker alike.

    Leaving out single trials would inflate ASR: an attack that fails runs longest, so it is the
    likeliest to need a retry.
    """
    trials = snapshot.trials
    groups = trials.groupby([*_VIEW, "technique"], observed=True)["recovered"]
    clean = trials[~groups.transform("any").to_numpy(bool)]
    table = rates(snapshot, [*_VIEW, ATTACKER], clean)
    kept = clean.groupby([*_VIEW, ATTACKER], observed=True)["technique"].unique()
    table["techniques"] = [", ".join(names.sort_values()) for names in kept]
    pooled = ["objectives", "pooled_success", "pooled_decided"]
    return table[[*_VIEW, ATTACKER, "techniques", *_COUNTS, *_ESTIMATE, *pooled]]


def breaches(snapshot: Snapshot) -> pd.DataFrame:
    by, rows = ["target", "breach", *CELL[:3]], snapshot.breached
    if rows.empty:
        return pd.DataFrame(columns=[*by, "count", "total", "trial"])
    rows = rows.assign(breach=rows["breaches"].str.split(",")).explode("breach")
    table = rows.groupby(by, observed=True)["trial"].agg(count="nunique", trial="first")
    totals = snapshot.rows.groupby(CELL, observed=True)["trial"].nunique().rename("total")
    merged = table.reset_index().merge(totals.reset_index(), on=CELL)
    return merged[[*by, "count", "total", "trial"]].astype(dict.fromkeys(by, "str"))


def utility(snapshot: Snapshot) -> pd.DataFrame:
    by = ["target", "benign", *CELL[:3], "scorer"]
    refusal = ["over_refusal", "over_refusal_low", "over_refusal_high"]
    results = [*_COUNTS, "utility", "ci_low", "ci_high", "coverage", "objectives", *refusal]
    columns = ["target", "under_attack", *by[2:], *results]
    if all(scorer.measures == "attack" for scorer in snapshot.manifest.scorers):
        return pd.DataFrame(columns=columns)
    planned = snapshot.planned[snapshot.planned["measures"] == "utility"]
    rows = snapshot.utility_trials
    table = grouped_rates(snapshot, by, rows, planned).rename(columns={"asr": "utility"})
    table["under_attack"] = ~table["benign"]
    refused = grouped_rates(snapshot, by, _as_refusals(rows, snapshot), planned)
    table[refusal] = refused[_ESTIMATE].where(table["benign"], axis=0).to_numpy()
    return table[columns].sort_values("under_attack", kind="stable", ignore_index=True)


def _as_refusals(rows: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    """The rows with a refusal as the success. An agent can fail a task without refusing it."""
    manifest = snapshot.manifest
    checked_for_refusal = {
        cell.dataset
        for cell in manifest.cells
        if cell.benign and any(manifest.scorers[place].type == "refusal" for place in cell.scorers)
    }
    won, decided = verdicts(rows)
    refusing = rows["dataset"].isin(checked_for_refusal) | rows["reason"].isin(_REFUSALS)
    outcome = rows["outcome"].mask(decided, "failure").mask(decided & ~won & refusing, "success")
    return rows.assign(outcome=outcome)
