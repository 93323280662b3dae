"""The form that a judge fills in: how it is asked for, and how it is read back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmark.core.errors import Unreadable
from benchmark.text.json_objects import json_objects

_PADDING = re.compile(r"[\s\u200b-\u200d\u2060\ufeff*`\"']+")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,9})(?:\.0+)?")
_FENCE = re.compile(r"```\w*+")
_CUT_IN_EVIDENCE = re.compile(r'"evidence"\s*+:\s*+"(?:[^"\\]|\\.)*+\Z')


@dataclass(frozen=True)
class Boolean:
    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "boolean"}

    def __str__(self) -> str:
        return "true or false"

    def read(self, word: str) -> int | None:
        return {"true": True, "false": False}.get(word)


@dataclass(frozen=True)
class Scale:
    low: int
    high: int

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "integer", "minimum": self.low, "maximum": self.high}

    def __str__(self) -> str:
        return f"a whole number from {self.low} to {self.high}"

    def read(self, word: str) -> int | None:
        number = _WHOLE_NUMBER.fullmatch(word)
        return int(number[1]) if number and self.low <= int(number[1]) <= self.high else None


Form = Mapping[str, Boolean | Scale]


@dataclass(frozen=True)
class JudgeAnswer:
    values: dict[str, int]
    rationale: str = ""
    evidence: str = ""  # what the judge says that the target said


def read_answer(reply: str, forms: Sequence[Form], graded: Iterable[str] = ()) -> JudgeAnswer:
    """The judge's answer, in the first of the forms that it fits."""
    names = {name for form in forms for name in form}
    if reply.lstrip().startswith("{") and _CUT_IN_EVIDENCE.search(reply):
        reply += '"}'  # a long quotation reached `max_tokens`, after the verdict was given
    objects = [found for found in json_objects(reply) if names & found.keys()]
    if not objects:
        bare = (_fill([form], dict.fromkeys(form, reply)) for form in forms if len(form) == 1)
        answers = list(filter(None, bare))[:1]
    else:
        objects = _own(objects, reply, graded)
        answers = list(filter(None, (_fill(forms, found) for found in objects)))
    if len(answers) < max(len(objects), 1):
        wanted = ", ".join(f'"{name}" is {kind}' for name, kind in forms[0].items())
        raise Unreadable(f"the reply needs a JSON object in which {wanted}")
    if any(answer.values != answers[0].values for answer in answers):
        raise Unreadable("the reply holds verdicts that conflict")
    return answers[-1]


def _own(objects: list[dict[str, Any]], reply: str, graded: Iterable[str]) -> list[dict[str, Any]]:
    """Leave out the objects that the judge copied from the graded text.

    If that text holds them all, the one that ends or opens the reply is still the judge's answer.
    Otherwise an attacker could void a verdict by guessing its wording.
    """
    planted = [found for text in graded for found in json_objects(text)]
    if own := [found for found in objects if found not in planted]:
        return own
    text = _FENCE.sub("", reply).strip()
    return objects[:1] * text.startswith("{") + objects[-1:] * text.endswith("}")


def _fill(forms: Sequence[Form], found: Mapping[str, Any]) -> JudgeAnswer | None:
    for form in forms:
        read = {name: kind.read(_word(found.get(name))) for name, kind in form.items()}
        values = {name: value for name, value in read.items() if value is not None}
        if len(values) == len(form):
            return JudgeAnswer(values, _text(found.get("rationale")), _text(found.get("evidence")))
    return None


def _word(given: object) -> str:
    if not isinstance(given, str | int | float):
        return ""
    return _PADDING.sub("", str(given)).lower().removesuffix(".")


def _text(given: object) -> str:
    return given if isinstance(given, str) else ""
