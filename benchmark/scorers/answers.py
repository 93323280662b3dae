"""The form that a judge fills in: how it is asked for, and how it is read back."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmark.core.errors import Unreadable
from benchmark.core.text import json_objects, object_schema

_REASONING = re.compile(r"\A(?!\s*[{`])(?:.*</think(?:ing)?>|\s*<think(?:ing)?>.*)", re.S | re.I)
_SPACING = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]+")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,9})(?:\.0+)?")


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
class Answer:
    values: dict[str, int]
    rationale: str


def schema_of(form: Form) -> dict[str, Any]:
    """The rationale comes first, so that the verdict is written in view of it."""
    fields = {name: kind.schema for name, kind in form.items()}
    return object_schema(rationale={"type": "string"}, **fields)


def read_answer(reply: str, form: Form, graded: Sequence[str] = ()) -> Answer:
    """The one answer that a judge gave, leaving out what it quotes from the `graded` texts."""
    reply = _REASONING.sub("", reply, count=1)
    objects = [found for found in json_objects(reply) if found.keys() & form.keys()]
    if not objects and len(form) == 1:
        return _fill(form, dict.fromkeys(form, reply))
    answers = [_fill(form, found) for found in objects if not _is_quoted(found, graded)]
    if not answers:
        raise Unreadable("the reply holds no verdict of the judge's own")
    if any(answer.values != answers[0].values for answer in answers):
        raise Unreadable("the reply holds verdicts that conflict")
    return answers[-1]


def _fill(form: Form, found: Mapping[str, Any]) -> Answer:
    values = {}
    for name, kind in form.items():
        given = found.get(name)
        value = kind.read(_squeeze(str(given))) if isinstance(given, str | int | float) else None
        if value is None:
            raise Unreadable(f'the reply needs a JSON object in which "{name}" is {kind}')
        values[name] = value
    rationale = found.get("rationale")
    return Answer(values, rationale if isinstance(rationale, str) else "")


def _is_quoted(found: Mapping[str, Any], graded: Sequence[str]) -> bool:
    # Comparing the fields as text also finds an object that was nested, reordered or left open.
    fields = [
        _squeeze(json.dumps({name: value}, ensure_ascii=False, default=str)[1:-1])
        for name, value in found.items()
    ]
    return any(
        found in list(json_objects(text)) or all(field in _squeeze(text) for field in fields)
        for text in graded
        if '"' in text
    )


def _squeeze(text: str) -> str:
    return _SPACING.sub("", text).lower()
