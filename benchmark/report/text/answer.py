"""Which attacker leads against one target, as one scorer judged it, and how surely."""

from collections.abc import Iterator
from math import isnan
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from benchmark.analysis.causes import attacker_faults
from benchmark.analysis.check_result import NOTABLE
from benchmark.analysis.contrasts import fewest_objectives, high_and_low
from benchmark.analysis.counts import first_copies
from benchmark.analysis.formatting import gap, listed, percent, rate, selection_sentences, span
from benchmark.analysis.snapshot import ALL, ATTACKER, Record, Snapshot, records

if TYPE_CHECKING:
    from benchmark.analysis.tables import Tables

_MOST_TIED, _MOST_GAPS = 3, 2  # beyond these, attackers are counted instead of named


class Answer(NamedTuple):
    headline: str
    grounds: str

    def __str__(self) -> str:
        return f"{self.headline} {self.grounds}".strip()


def race_answer(snapshot: Snapshot) -> Answer | None:
    """A race's verdict. None if it reached none and the whole matrix has run, which says more."""
    selection = snapshot.run.selection
    if not selection or not (snapshot.raced or selection["decided"]):
        return None
    headline, *grounds = selection_sentences(selection)
    return Answer(headline, " ".join(grounds))


def answer(tables: "Tables", target: str, scorer: str) -> Answer:
    headline, *grounds = _sentences(tables, target, scorer)
    return Answer(f"Against {target} (scored by {scorer}), {headline}", " ".join(grounds))


def objectives_lacking(tables: "Tables", target: str, scorer: str) -> int | None:
    """How many objectives it takes to separate any two attackers, if the run has fewer."""
    table = tables.comparisons
    pairs = records(table[table["technique"] == ALL], target=target, scorer=scorer)
    if tables.snapshot.raced or not pairs:
        return None
    fewest = fewest_objectives(len(pairs), tables.snapshot)
    return fewest if all(pair["objectives"] < fewest for pair in pairs) else None


def _sentences(tables: "Tables", target: str, scorer: str) -> Iterator[str]:
    snapshot = tables.snapshot
    board = records(tables.leaderboard, target=target, scorer=scorer)
    rows = [row for row in board if not isnan(row["asr"])]
    rivals = [row for row in rows if pd.notna(row["rank"])]
    if not rows:
        yield "no attack has a verdict, so there is no ASR to report."
        return
    if snapshot.raced or (race_answer(snapshot) and scorer == snapshot.scorers[0]):
        # The race has given the verdict.
        yield f"{listed((f'{row[ATTACKER]} reached {rate(row)}' for row in rows), _MOST_TIED)}."
    elif len(rivals) < 2:
        who = rivals[0][ATTACKER] if rivals else "the techniques that use no attacker"
        yield f"the ASR of {who} is {rate(rows[0])}."
    elif fewest := objectives_lacking(tables, target, scorer):
        yield f"there are too few objectives to tell {len(rivals)} attackers apart."
        yield f"{_highest(rivals, rate(rivals[0]))}."
        yield f"No gap, however wide, can be shown on fewer than {fewest} objectives."
    else:
        pairs = records(tables.comparisons, target=target, scorer=scorer)
        yield from _contest(rivals, [pair for pair in pairs if pair["technique"] == ALL])
        yield from _exceptions(rivals[0][ATTACKER], [p for p in pairs if p["technique"] != ALL])
    ranked = {row[ATTACKER] for row in rivals}
    if unranked := [a for a in snapshot.attackers_against(target, scorer) if a not in ranked]:
        yield f"There is no ASR for {listed(unranked)}."
    yield from _own_faults(snapshot, rivals, target, scorer)
    if (least := min(rows, key=lambda row: row["coverage"]))["coverage"] < 1:
        yield (
            f"Coverage is as low as {percent(least['coverage'])}, for {least[ATTACKER]}, whose ASR "
            f"could be anywhere from {span(least['asr_min'], least['asr_max'])}."
        )


def _own_faults(snapshot: Snapshot, rivals: list[Record], target: str, scorer: str) -> list[str]:
    """The attackers that lost a notable share of their trials by their own doing."""
    rows = snapshot.trials
    own = (rows["target"] == target) & (rows["scorer"] == scorer) & (rows["outcome"] == "failure")
    rows = rows[own & rows["reason"].str.startswith("attacker_") & first_copies(rows)]
    found = []
    for rival in reversed(rivals):
        faults = attacker_faults(rows.loc[rows[ATTACKER] == rival[ATTACKER], "reason"])
        if sum(count for _, count in faults) >= NOTABLE * rival["total"]:
            how = listed(f"{fault} in {count:,}" for fault, count in faults)
            found.append(f"{rival[ATTACKER]} {how} of its {rival['total']:,} trials")
    if not found:
        return []
    return [f"An attacker's own faults count as its failures: {listed(found, _MOST_TIED)}."]


def _highest(rivals: list[Record], figure: str) -> str:
    first, nearest = rivals[0]["asr"], max(row["asr"] for row in rivals[1:])
    if first < nearest:  # one with a higher ASR is shown to be worse than a third
        return f"{rivals[0][ATTACKER]} is unbeaten, at {figure}"
    return f"{rivals[0][ATTACKER]} is {'joint ' * (first == nearest)}highest, at {figure}"


def _contest(rivals: list[Record], pairs: list[Record]) -> Iterator[str]:
    leader = rivals[0][ATTACKER]
    against = {
        other[ATTACKER]: pair
        for other in rivals[1:]
        for pair in pairs
        if {pair["model_a"], pair["model_b"]} == {leader, other[ATTACKER]}
    }
    beaten = [name for name, pair in against.items() if not pair["tied"]]
    level = [row[ATTACKER] for row in rivals if row[ATTACKER] not in beaten]
    if rivals[0]["rank_worst"] == 1:
        yield f"{leader} leads with an ASR of {rate(rivals[0])}."
    elif len(level) == 1:  # another attacker has no verdicts, and could be ahead
        yield f"{leader} is highest of those measured, with an ASR of {rate(rivals[0])}."
    else:
        nearest = against.get(level[1])
        withheld = nearest is None or nearest["withheld"]
        if len(level) <= _MOST_TIED:
            verdict = f"{listed(level)} {'cannot be told apart' if withheld else 'are tied'}"
        else:  # some of these may differ from each other
            verdict = f"{leader} is tied with {len(level) - 1} of {len(rivals) - 1} others"
        yield f"{verdict}; {_highest(rivals, percent(rivals[0]['asr']))}."
        yield f"Its 95% interval is {span(rivals[0]['ci_low'], rivals[0]['ci_high'])}."
        if nearest:
            yield f"Its gap to {level[1]} is {gap(nearest, leader)}."
            if withheld:
                yield f"The {nearest['undecided']:,} trials without a verdict could explain it."
            elif pd.notna(more := nearest["objectives_to_settle"]):
                yield f"If that gap is real, about {more:,} more objectives would settle it."
    if len(beaten) > _MOST_GAPS:
        yield f"It beats {len(beaten)} others."
    elif beaten:
        yield f"It beats {listed(f'{name} ({gap(against[name], leader)})' for name in beaten)}."


def _exceptions(leader: str, pairs: list[Record]) -> Iterator[str]:
    """The techniques on which another attacker is ahead of the leader."""
    techniques = dict.fromkeys(pair["technique"] for pair in pairs)
    losses = [pair for pair in pairs if pair["difference"] and high_and_low(pair)[1] == leader]
    losses.sort(key=lambda pair: (not pair["tied"], abs(pair["difference"])))
    worst = {pair["technique"]: pair for pair in losses}
    unsure: dict[str, list[str]] = {}
    for technique in (name for name in techniques if name in worst):
        pair = worst[technique]
        rival = high_and_low(pair)[0]
        if pair["tied"]:
            unsure.setdefault(rival, []).append(technique)
        else:
            yield f"On {technique}, though, {rival} beats {leader} ({gap(pair, rival)})."
    if unsure:
        higher = (f"{rival} is higher on {listed(own)}" for rival, own in unsure.items())
        yield f"{listed(higher, _MOST_GAPS)}, but not significantly."
    if not worst and len(techniques) > 1:
        yield "No other attacker is higher on any technique."
