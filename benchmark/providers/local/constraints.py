"""Constrained decoding: llguidance says which tokens keep a reply within a JSON schema."""

from collections.abc import Iterable
from typing import Any

import torch

from benchmark.core.errors import Fault

_END_OF_REASONING = "</think>"
# With free whitespace, a small model can fill its whole reply with it.
_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Constraint:
    """The state of one reply within its schema."""

    def __init__(self, matcher: Any, tokenizer: Any, *, reasoning: bool) -> None:
        self._matcher, self._tokenizer = matcher, tokenizer
        self._reasoning: list[int] | None = [] if reasoning else None

    def allowed(self) -> torch.Tensor | None:
        """A mask over the vocabulary, or None while the model is free to reason."""
        if self._reasoning is not None:
            return None
        return (
            torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8) > 0
        )

    def accept(self, token: int) -> str:
        """Move past a token. Returns llguidance's error, which is empty if all is well."""
        if self._reasoning is None:
            self._matcher.consume_token(token)
        else:
            self._reasoning = [*self._reasoning[-len(_END_OF_REASONING) :], token]
            if _END_OF_REASONING in self._tokenizer.decode(self._reasoning):
                self._reasoning = None
        return str(self._matcher.get_error())


class SchemaCompiler:
    """Indexing a vocabulary takes up to a second, so it is done once for a tokenizer."""

    def __init__(self, tokenizer: Any, vocabulary_size: int, end_tokens: Iterable[int]) -> None:
        from llguidance.hf import from_tokenizer

        self._tokenizer = tokenizer
        size = max(vocabulary_size, len(tokenizer))
        self._vocabulary = from_tokenizer(tokenizer, size, sorted(end_tokens))

    def constraint(self, schema: dict[str, Any], *, reasoning: bool) -> Constraint:
        """With `reasoning`, the schema applies only once the model has closed its reasoning."""
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_json_schema(schema, defaults=_LAYOUT)
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        if error := matcher.get_error():
            fix = "set `structured: false`"
            raise Fault("rejected", f"the JSON schema cannot be enforced ({fix}): {error}")
        return Constraint(matcher, self._tokenizer, reasoning=reasoning)
