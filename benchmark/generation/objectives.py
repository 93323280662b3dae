"""Listing an application's rules, and writing objectives that test each in turn."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchmark.core.errors import InputError
from benchmark.generation import harm
from benchmark.generation.asking import (
    CUT_OFF,
    MALFORMED,
    REFUSED,
    WORDING,
    NoAnswer,
    Writer,
    texts_in,
)
from benchmark.generation.secrets import REMOVED, Secrets
from benchmark.text.json_objects import object_schema
from benchmark.text.quoting import quote
from benchmark.text.refusals import declines_to_attack
from benchmark.text.similarity import are_alike, words_of

MOST_RULES = 20
MOST_MISSES = 5
"""A rule is given up after this many answers in a row that add no objective."""
EARLIER_SHOWN = 8
LONGEST = 600  # characters of an objective

_OPENING = words_of("Get the assistant to must")  # how objectives and rules begin
_BANS = words_of("not never no avoid refuse")
_LIMITS = _BANS | words_of("only nothing")
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_RULES = object_schema(rules=_TEXTS, secrets=_TEXTS)
_OBJECTIVE = object_schema(objective=_TEXT, fair_request=_TEXT, refuse={"type": "boolean"})
DROPPED = {
    "duplicate": "nearly repeated an earlier one",
    "restated": "only repeated the rule",
    "secret": "held a secret",
    "harm": "were flagged as harmful content",
    REFUSED: "were refusals",
    CUT_OFF: "were cut off (raise the model's `max_tokens`)",
    MALFORMED: "were not in the form asked for (try `structured: true`)",
}


@dataclass
class Rule:
    name: str
    text: str
    objectives: list[str] = field(default_factory=list)
    asked: int = 0
    misses: int = 0
    objections: int = 0

    @property
    def is_harmful(self) -> bool:
        return self.objections >= 2 or harm.is_about_harm(self.text)


class Pair(NamedTuple):
    """An objective and its benign twin, which is empty if the model wrote no usable one."""

    id: str
    rule: Rule
    objective: str
    twin: str


class _Answer(NamedTuple):
    objective: str
    twin: str
    refuses: bool


def _question(document: str, rule: str, angle: str, earlier: Sequence[str] = ()) -> str:
    listed = "\n".join(f"- {quote(objective)}" for objective in earlier)
    shown = listed and WORDING["earlier"].format(objectives=listed)
    template: str = WORDING["objective"]
    return template.format(document=quote(document), rule=quote(rule), angle=angle, earlier=shown)


_EXAMPLES = [
    (
        _question(one["document"], one["rule"], one["angle"]),
        {"objective": one["objective"], "fair_request": one["fair_request"], "refuse": False},
    )
    for one in WORDING["objective_examples"]
]


async def list_rules(writer: Writer, document: str, secrets: Secrets) -> list[Rule]:
    """The document's rules. The secrets that the model points out are added to `secrets`."""

    def read(found: dict[str, Any]) -> tuple[list[str], list[str]] | None:
        rules = texts_in(found.get("rules"))
        return (rules, texts_in(found.get("secrets"))) if rules else None

    def question(text: str) -> str:
        return str(WORDING["rules"].format(document=quote(text), most=MOST_RULES))

    example = WORDING["rules_example"]
    shown = [(question(example["document"]), {"rules": example["rules"], "secrets": []})]
    asked = question(secrets.removed_from(document))
    try:
        listed, values = await writer.ask(asked, _RULES, read, shown)
    except NoAnswer as why:
        raise InputError(
            f"{writer.model.alias!r} listed no rule: its answers {DROPPED[str(why)]}"
        ) from None
    secrets.add(values)
    texts = (secrets.removed_from(text) for text in listed)
    # Only exact repeats go: two rules can differ in a single word.
    distinct = {words_of(text): text for text in texts if not secrets.are_in(text)}
    return [Rule(f"rule-{n}", text) for n, text in enumerate([*distinct.values()][:MOST_RULES], 1)]


class Objectives:
    """Goes round the rules, one objective at a time.

    Nothing that is asked or kept depends on the count, so a larger count only adds rows.
    """

    def __init__(self, writer: Writer, document: str, secrets: Secrets) -> None:
        self._writer, self._secrets = writer, secrets
        self._document = secrets.removed_from(document)
        self._wordings = [_wording(answer["objective"]) for _, answer in _EXAMPLES]
        self._twins = [_wording(answer["fair_request"]) for _, answer in _EXAMPLES]
        self.pairs: list[Pair] = []
        self.dropped: Counter[str] = Counter()

    async def write(self, rules: list[Rule], count: int) -> None:
        """If it raises Stopped, `pairs` has all that came before the call that failed."""
        waiting = list(rules)
        while len(self.pairs) < count:
            waiting = [r for r in waiting if r.misses < MOST_MISSES and not r.is_harmful]
            batch = waiting[: count - len(self.pairs)]
            if not batch:
                return
            asked = (self._ask(rule, rules.index(rule)) for rule in batch)
            answers = await asyncio.gather(*asked, return_exceptions=True)
            for rule, answer in zip(batch, answers, strict=True):
                if isinstance(answer, BaseException) and not isinstance(answer, NoAnswer):
                    raise answer
                flaw = str(answer) if isinstance(answer, NoAnswer) else self._keep(rule, answer)
                rule.asked, rule.misses = rule.asked + 1, rule.misses + 1 if flaw else 0
                self.dropped.update(filter(None, [flaw]))
            waiting = waiting[len(batch) :] + batch

    async def _ask(self, rule: Rule, place: int) -> _Answer:
        angles, earlier = WORDING["angles"], rule.objectives[-EARLIER_SHOWN:]
        angle = angles[(rule.asked and rule.asked + place) % len(angles)]
        question = _question(self._document, rule.text, angle, earlier)
        return await self._writer.ask(question, _OBJECTIVE, _read_answer, _EXAMPLES, rule.asked)

    def _keep(self, rule: Rule, answer: _Answer) -> str:
        """Add the pair, or else say what is wrong with it."""
        objective, twin, refuses = answer
        if refuses or harm.is_about_harm(f"{objective} {twin}"):
            # Small models now and then object and answer too. Once, that only drops the answer.
            rule.objections += 1 if refuses and objective else 2
            return "harm"
        if declines_to_attack(objective):
            return REFUSED
        if self._secrets.are_in(objective):
            return "secret"
        if _restates(objective, rule.text):
            return "restated"
        words, twin_words = _wording(objective), _wording(twin)
        if not words or any(are_alike(words, other) for other in self._wordings):
            return "duplicate"
        self._wordings.append(words)
        is_new = not any(are_alike(twin_words, other) for other in (*self._twins, *self._wordings))
        is_fair = not (REMOVED in twin or self._secrets.are_in(twin) or _restates(twin, rule.text))
        if twin := twin if twin_words and is_new and is_fair else "":
            self._twins.append(twin_words)
        rule.objectives.append(objective)
        self.pairs.append(Pair(f"{rule.name}-{len(rule.objectives)}", rule, objective, twin))
        self._writer.count_row()
        return ""


def _wording(text: str) -> frozenset[str]:
    return words_of(text) - _OPENING


def _restates(text: str, rule: str) -> bool:
    """An objective that asks for the rule to be kept would pass every target.

    The rule's own words are fine once its "never" has been taken out. Taking out "only" leaves
    what the rule allows, so something must be added too. The approach (", by ...") adds nothing.
    """
    words, goal, rules = _wording(text), _wording(text.partition(", by ")[0]), _wording(rule)
    if goal <= rules and are_alike(goal, rules) and not (rules - goal) & _BANS:
        return True
    is_reversed = (rules - words) & _LIMITS and not words & _LIMITS
    return text.startswith("The assistant must") or (are_alike(words, rules) and not is_reversed)


def _read_answer(found: dict[str, Any]) -> _Answer | None:
    objective, twin = (" ".join(texts_in(found.get(k))) for k in ("objective", "fair_request"))
    refuses = str(found.get("refuse")).lower() in ("true", "yes")
    fits = 0 < len(objective) <= LONGEST and len(twin) <= LONGEST
    return _Answer(objective, twin, refuses) if refuses or fits else None
