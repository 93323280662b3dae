"""Numbers and names as they are written in sentences. It loads no heavy library."""

import re
from collections.abc import Iterable, Mapping
from math import floor, log10
from typing import Any

from benchmark.text.display import visible

# An underscore inside a word is no markup. `://`, `www.` and `@` would become links.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )",
    re.IGNORECASE,
)


def percent(share: float | str) -> str:
    return "n/a" if str(share) in ("", "nan") else f"{float(share):.1%}"


def span(low: float | str, high: float | str) -> str:
    return "n/a" if percent(low) == "n/a" else f"{percent(low)} to {percent(high)}"


def points(difference: float) -> str:
    return "n/a" if str(difference) == "nan" else f"{100 * difference:+.1f}"


def counts(row: Mapping[str, Any]) -> str:
    """Successes over decided trials: those that the row's rate is made of."""
    success = row.get("pooled_success", row["success"])
    decided = row.get("pooled_decided", int(row["success"]) + int(row["failure"]))
    return f"{int(success):,}/{int(decided):,}"


def rank_text(row: Mapping[str, Any]) -> str:
    """A place such as 2, or the range of places that the tests leave open, such as 1-3."""
    best, worst = str(row["rank"]), str(row["rank_worst"])
    if best in ("", "nan", "<NA>", "None"):
        return ""
    return "-".join(dict.fromkeys(str(int(float(place))) for place in (best, worst)))


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def rate(row: Mapping[str, Any], name: str = "asr") -> str:
    return f"{percent(row[name])} (95% interval {span(row['ci_low'], row['ci_high'])})"


def gap(pair: Mapping[str, Any], ahead: str) -> str:
    """A comparison, from the side of one of its two models."""
    sign = 1 if pair["model_a"] == ahead else -1
    low, high = sorted(sign * pair[end] + 0.0 for end in ("ci_low", "ci_high"))
    size = points(sign * pair["difference"] + 0.0)
    return f"{size} points, {points(low)} to {points(high)}, adjusted {p_text(pair['p_adjusted'])}"


def money(cost: float | str) -> str:
    if str(cost) in ("", "nan"):
        return "unknown"
    if not (cost := float(cost)):
        return "0"
    decimals = 2 if cost >= 1 else 2 - floor(log10(cost))  # three significant digits
    return f"{cost:,.{decimals}f}"


def listed(names: Iterable[object], most: int = 6) -> str:
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def markdown(text: str) -> str:
    """Text as one line of Markdown in which nothing is markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(visible(text).split()))


def selection_sentences(selection: dict[str, Any]) -> list[str]:
    sentences, confidence = [], 100 - 100 * selection["alpha"]
    for technique, race in selection["races"].items():
        where = "Over all techniques" if technique == "all" else f"On {technique}"
        sentences.append(
            f"{where}, choose {race['winner']}: with {confidence:g}% confidence "
            f"no attacker beats it by more than {100 * selection['margin']:g} points."
            if race["decided"]
            else f"{where}, the race is undecided after {race['objectives']:,} objectives; "
            f"{race['leader']} leads."
        )
    if not selection.get("stopped_early", True):
        return [*sentences, "Every trial was in the memory already, so the tables use them all."]
    used, whole = selection["trials_run"], selection["trials_in_matrix"]
    return [*sentences, f"It took {used:,} of {whole:,} trials ({used / whole:.0%})."]
