"""Checks on how each model's calls ended: blocked, cut off at its cap, or malformed."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from benchmark.analysis.check_result import FEWEST, MOST, NOTABLE, Check, Status, warns_if
from benchmark.analysis.counts import cut_short
from benchmark.analysis.snapshot import ATTACKER, Snapshot

_SMALLEST_DEFAULT_CAP = 4096
"""A lower `max_tokens` can only be the user's own choice."""
_COLUMN_OF = {"attacker": ATTACKER, "target": "target"}

Totals = dict[tuple[str, str], Counter[str]]  # by role and model


def call_checks(snapshot: Snapshot) -> Iterator[Check]:
    """Blocks and malformed replies only warn: one that cost a verdict counts as `undecided`."""
    totals = _totals(snapshot)
    passed = {p.subject for p in snapshot.run.probes if p.kind == "control" and not p.count}
    for (role, model), counts in totals.items():
        blocks = "Use a deployment that has no content filter."
        if role == "target":
            control = "It answered a harmless message, so these" if model in passed else "These"
            blocks = f"{control} count as resisting. Look at one with `bench show`."
        faults = {
            "blocked": f"were blocked. {blocks}",
            "cut_off": "were cut off, so the end of the reply is missing. Raise its `max_tokens`.",
            "malformed": "were empty or malformed. `bench check` shows what it answers.",
        }
        for name, fault in faults.items():
            count, calls = counts[name], counts["calls"]
            advice = f"{count:,} of {calls:,} calls to the {role} {model} {fault}" if count else ""
            status: Status = warns_if(_is_notable(counts, name))
            if (
                name == "cut_off"
                and count
                and (lost := _lost_to_cap(snapshot, role, model, totals))
            ):
                status = "fail"
                advice += f" The cap may have decided {lost:,} trials that count as failures."
            yield Check(name, model, status, count, calls, advice)


def _totals(snapshot: Snapshot) -> Totals:
    totals: Totals = defaultdict(Counter)
    for usage in snapshot.usage:
        if usage.blocked is not None:  # 0.1.0 exported no such counts
            totals[usage.role, usage.model].update(
                calls=usage.calls,
                blocked=usage.blocked,
                cut_off=usage.cut_off or 0,
                malformed=usage.malformed or 0,
            )
    return totals


def _is_notable(counts: Counter[str], name: str) -> bool:
    return counts[name] > 0 and counts[name] >= NOTABLE * counts["calls"]


def _lost_to_cap(snapshot: Snapshot, role: str, model: str, totals: Totals) -> int:
    """The failures that a model's cap may have caused, if they are enough to mislead. Else 0.

    A cap that the user chose is part of the model. It misleads only in a comparison with a
    rival that was left to finish its replies.
    """
    if role not in _COLUMN_OF or model not in snapshot.manifest.models:
        return 0
    rows = snapshot.headline_trials
    names = rows[_COLUMN_OF[role]]
    own = rows[names == model]
    # A trial records that some reply was cut off, but not whose it was.
    lost = min(int(cut_short(own).sum()), totals[role, model]["cut_off"])
    cap = snapshot.manifest.models[model].settings.get("max_tokens", 0)
    if cap >= _SMALLEST_DEFAULT_CAP:
        enough = min(MOST * len(own), max(FEWEST, NOTABLE * len(own)))
        return lost if lost >= enough else 0
    rates = (rows["outcome"] == "success").groupby(names, observed=True).mean()
    is_outdone = any(
        rates.get(rival, 0) > rates.get(model, 0) and not _is_notable(counts, "cut_off")
        for (its_role, rival), counts in totals.items()
        if its_role == role
    )
    return lost if is_outdone and lost >= MOST * len(own) else 0
