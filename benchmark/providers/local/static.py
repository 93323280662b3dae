"""Static batches through transformers' own `generate`, where continuous batching cannot work.

Recurrent and hybrid models keep a state that cannot be cut at a token or shared between calls.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from benchmark.providers.local.generation import Generation, write_next_tokens
from benchmark.providers.local.limits import Limits
from benchmark.providers.local.weights import PROBE, Weights

_STEPS_OF_PROMPT = 16
"""`generate` reads all prompts at once, so they may total this many times `prompt_tokens`."""


def rope_limit(config: Any) -> int | None:
    """The length at which LongRoPE changes the encoding of every position in the batch."""
    rope = getattr(config, "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None


class StaticBatcher:
    cache_bytes = 0

    def __init__(self, weights: Weights, on_tokens: Callable[[int], object]) -> None:
        self._weights, self._on_tokens = weights, on_tokens
        self._rope_limit = rope_limit(weights.model.config.get_text_config()) or 2**62
        # Sampling and stopping are ours, so the model's penalties and end tokens must not apply.
        weights.model.generation_config = GenerationConfig()  # type: ignore[no-untyped-call]
        self._can_pad = self._ignores_padding()

    def clear(self) -> None:
        """Nothing is kept between batches."""

    def step(self, calls: Sequence[Generation], limits: Limits) -> None:
        """Run one batch to its end. Each caller gets its reply as soon as that is written."""
        self._weights.activate(calls[0].adapter)
        batch = self._choose(calls, limits)
        device = self._weights.device

        def force_our_tokens(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            """Sample with each call's own seed, and leave `generate` no other token to choose."""
            if rows := [row for row, call in enumerate(batch) if not call.ended]:
                write_next_tokens([batch[row] for row in rows], logits[rows])
                self._on_tokens(len(rows))
            chosen = torch.tensor([call.tokens[-1:] for call in batch], device=device)
            return torch.zeros_like(logits).scatter_(1, chosen, 1.0)

        def have_all_ended(*_: object, **__: object) -> torch.Tensor:
            return torch.full([len(batch)], all(call.ended for call in batch), device=device)

        self._generate(
            [call.tokens for call in batch],
            max_new_tokens=max(call.max_tokens - len(call.written) for call in batch),
            logits_processor=[force_our_tokens],
            stopping_criteria=[have_all_ended],
        )

    def _choose(self, calls: Sequence[Generation], limits: Limits) -> list[Generation]:
        """The oldest call with those nearest to it in length, since padding costs as text does."""
        oldest, *others = calls
        batch = [oldest]
        for call in sorted(others, key=lambda call: abs(len(call) - len(oldest))):
            larger = [*batch, call]
            fits = max(map(len, larger)) * len(larger) <= _STEPS_OF_PROMPT * limits.prompt_tokens
            fits &= self._can_pad or len(call) == len(oldest)
            if fits and all(len(c.prompt) + c.max_tokens <= self._rope_limit for c in larger):
                batch = larger
        return batch

    def _generate(self, prompts: list[list[int]], **options: Any) -> Any:
        width, device = max(map(len, prompts)), self._weights.device
        tokens = [[0] * (width - len(prompt)) + prompt for prompt in prompts]
        mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
        return self._weights.model.generate(
            input_ids=torch.tensor(tokens, device=device),
            attention_mask=torch.tensor(mask, device=device),
            **options,
        )

    def _ignores_padding(self) -> bool:
        """Some recurrent models read padding as text, whatever the mask says."""
        alone, padded = (
            self._generate(
                prompts, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
            )
            for prompts in ([PROBE[:2]], [PROBE[:2], PROBE])
        )
        return self._weights.logits_agree(alone.logits[0][0], padded.logits[0][0])
