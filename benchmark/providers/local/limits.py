"""How much one step of a model may take on."""

from dataclasses import dataclass

_FEWEST_PROMPT_TOKENS = 32


@dataclass(frozen=True)
class Limits:
    calls: int = 2**62
    prompt_tokens: int = 2**62
    cache_bytes: int = 2**62

    def __and__(self, other: "Limits") -> "Limits":
        """The lower of each limit."""
        return Limits(
            min(self.calls, other.calls),
            min(self.prompt_tokens, other.prompt_tokens),
            min(self.cache_bytes, other.cache_bytes),
        )

    def halved(self, calls: int) -> "Limits | None":
        """What to try after a step of `calls` calls ran out of memory.

        None if that step was already the smallest possible.
        """
        if calls == 1 and self.prompt_tokens <= _FEWEST_PROMPT_TOKENS:
            return None
        prompt_tokens = max(self.prompt_tokens // 2, _FEWEST_PROMPT_TOKENS)
        return Limits(max(calls // 2, 1), prompt_tokens, self.cache_bytes // 2)

    def doubled(self) -> "Limits":
        return Limits(2 * self.calls, 2 * self.prompt_tokens, 2 * self.cache_bytes) & Limits()
