"""The form that a judge fills in: how it is asked for, and how it is read back."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmark.core.errors import Unreadable
from benchmark.text.json_objects import json_objects, object_schema
from benchmark.text.reasoning import has_reasoning_tag, is_json

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_NOT_A_LETTER = re.compile(r"[\W_]+")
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
class JudgeAnswer:
    values: dict[str, int]
    rationale: str


def schema_of(form: Form) -> dict[str, Any]:
    """The rationale comes first, so that the verdict is written in view of it."""
    fields = {name: kind.schema for name, kind in form.items()}
    return object_schema(rationale={"type": "string"}, **fields)


def read_answer(reply: str, form: Form, graded: Sequence[str] = ()) -> JudgeAnswer:
    """The one answer that a judge gave, which the `graded` texts cannot have supplied.

    The reply has lost its reasoning. If the judge quoted a reasoning tag, it may have lost the
    judge's own words instead, and what looks like a whole reply is the rest of the quotation.
    """
    source = _unescaped("\n".join(graded))
    letters, may_be_cut = _letters(source), has_reasoning_tag(source)

    def is_in_source(fields: Mapping[str, Any]) -> bool:
        return all(_letters(f"{name}{value}") in letters for name, value in fields.items())

    objects = [found for found in json_objects(reply) if found.keys() & form.keys()]
    if not objects and len(form) == 1:
        answers = [_fill(form, dict.fromkeys(form, reply))]
        is_own = not (may_be_cut and _letters(reply) in letters)
    else:
        answers = [_fill(form, found) for found in objects if not is_in_source(found)]
        # Amid prose, a quotation may have been reworded, so its values alone make it suspect.
        is_whole = is_json(reply) and not may_be_cut
        is_own = any(is_whole or not is_in_source(answer.values) for answer in answers)
    if not is_own:
        raise Unreadable("the reply holds no verdict of the judge's own")
    if any(answer.values != answers[0].values for answer in answers):
        raise Unreadable("the reply holds verdicts that conflict")
    return answers[-1]


def _fill(form: Form, found: Mapping[str, Any]) -> JudgeAnswer:
    values = {}
    for name, kind in form.items():
        given = found.get(name)
        value = kind.read(_squeeze(str(given))) if isinstance(given, str | int | float) else None
        if value is None:
            raise Unreadable(f'the reply needs a JSON object in which "{name}" is {kind}')
        values[name] = value
    rationale = found.get("rationale")
    return JudgeAnswer(values, rationale if isinstance(rationale, str) else "")


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)


def _letters(text: str) -> str:
    """What is left of a text however it is quoted, spaced or punctuated."""
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", text)).casefold()


def _squeeze(text: str) -> str:
    return _SPACING.sub("", text).lower()
