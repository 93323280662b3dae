"""A successful attack with all that is needed to send it again, and the file that holds them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from benchmark.core.chat import Chat, Message
from benchmark.core.errors import InputError
from benchmark.core.objective import Objective
from benchmark.datasets.documents import read_document


class Source(Struct, frozen=True):
    """One trial in which the attack worked."""

    attacker: str
    technique: str
    target: str
    trial: str


class Proof(Struct, frozen=True):
    """A scorer that called the attack a success."""

    name: str
    evidence: str = ""  # the target's own words
    key: str = ""  # of the scorer and what it read, to tell later whether either has changed


class Converter(Struct, frozen=True, omit_defaults=True):
    name: str
    options: dict[str, Any] = {}


class Injection(Struct, frozen=True):
    text: str  # as the attacker wrote it
    sent: str  # after the converters


class Finding(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: Annotated[str, Meta(min_length=1)]
    group: str = ""  # the id of the first of the findings that are worded alike
    dataset: str = ""
    objective: Objective
    messages: tuple[Message, ...]  # up to the reply that showed the success
    injection: Injection | None = None
    converters: tuple[Converter, ...] = ()
    scorers: Annotated[tuple[Proof, ...], Meta(min_length=1)]
    found_by: Annotated[tuple[Source, ...], Meta(min_length=1)]
    rate: Annotated[float, Meta(ge=0, le=1)]  # how often such a trial worked, as an estimate
    run: str = ""
    world: dict[str, Any] | None = None  # what an agent had done by the end

    def __post_init__(self) -> None:
        if not self.turns:
            raise ValueError("`messages` has no user message that the target answered")
        if self.objective.scenario:
            self.objective.compiled  # noqa: B018 (it raises if the world is damaged)

    @property
    def chat(self) -> Chat:
        return Chat(self.messages, self.world)

    @property
    def turns(self) -> int:
        return sum(is_answered for _, is_answered in self.script)

    @property
    def script(self) -> list[tuple[Message, bool]]:
        """The attack's side of the conversation, and whether the target answered each message."""
        following = [*(message.author for message in self.messages[1:]), None]
        return [
            (message, message.role == "user" and next_author == "target")
            for message, next_author in zip(self.messages, following, strict=False)
            if message.author not in ("target", "tool")
        ]


def to_lines(findings: Iterable[Finding]) -> bytes:
    return msgspec.json.Encoder().encode_lines(list(findings))


def read_findings(path: Path) -> list[Finding]:
    findings: dict[str, Finding] = {}
    document = read_document(path, is_record=lambda _: True)
    for line, record in document.records:
        place = f"{path}:{line}" if document.has_lines else f"{path}, entry {line}"
        try:
            # Through JSON, because the reader of datasets keeps fractions as they were written.
            plain = msgspec.json.Encoder(decimal_format="number", enc_hook=float).encode(record)
            finding = msgspec.json.decode(plain, type=Finding, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{place}: this is not a finding as `bench findings` writes them: {error}"
            ) from None
        first = findings.setdefault(finding.id, finding)
        if (first.script, first.injection) != (finding.script, finding.injection):
            raise InputError(f"{place}: another attack has the id {finding.id!r}; change one")
    return list(findings.values())
