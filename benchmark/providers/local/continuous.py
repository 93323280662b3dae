"""Continuous batching: calls join between steps, and a prefix that calls share is computed once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface
from transformers.cache_utils import get_layer_types_and_kwargs

from benchmark.providers.local.attention import Indices, KeyValueStore, PackedStep, Span, attend
from benchmark.providers.local.generation import Generation, write_next_tokens
from benchmark.providers.local.hardware import is_out_of_memory
from benchmark.providers.local.limits import Limits
from benchmark.providers.local.prefix_cache import PrefixCache
from benchmark.providers.local.static import rope_limit
from benchmark.providers.local.weights import PROBE, Weights

_ATTENTION = "attacker_bench"
AttentionInterface.register(_ATTENTION, attend)


class ContinuousBatcher:
    def __init__(
        self, weights: Weights, windows: Sequence[int | None], on_tokens: Callable[[int], object]
    ) -> None:
        self._weights, self._windows, self._on_tokens = weights, windows, on_tokens
        self._bytes_per_slot = 1
        self.clear()

    @classmethod
    def if_supported(
        cls, weights: Weights, on_tokens: Callable[[int], object]
    ) -> "ContinuousBatcher | None":
        """None unless the model has only attention layers, and gives its usual logits this way."""
        model, config = weights.model, weights.model.config.get_text_config()
        kinds, options = get_layer_types_and_kwargs(config)
        if set(kinds) - {"full_attention", "sliding_attention"} or rope_limit(config):
            return None
        if not model.is_backend_compatible():
            return None
        batcher = cls(weights, [each.get("sliding_window") for each in options], on_tokens)
        usual = model.config._attn_implementation
        try:
            expected = batcher._usual_logits()
            model.set_attn_implementation(_ATTENTION)
            agrees = batcher._reproduces(expected)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            agrees = False
        if not agrees:
            model.set_attn_implementation(usual)
            return None
        weights.pack(lambda: batcher._reproduces(expected))
        return batcher

    @property
    def cache_bytes(self) -> int:
        return self._store.capacity * self._bytes_per_slot

    def clear(self) -> None:
        """Give back the cache's memory. Calls that were running are computed again."""
        self._cache, self._store = PrefixCache(), KeyValueStore()
        self._slots: dict[Generation, Indices] = {}  # of each running call's computed tokens

    def step(self, calls: Sequence[Generation], limits: Limits) -> None:
        """One forward pass over the calls that fit, oldest first. All have the same adapter."""
        self._weights.activate(calls[0].adapter)
        most_slots = limits.cache_bytes // self._bytes_per_slot
        spans = self._schedule(calls, limits, most_slots)
        self._store.reserve(self._cache.size, most_slots)
        ready = [call for call, span in spans.items() if len(span.slots) == len(call)]
        ends = dict(zip(spans, np.cumsum([len(s.tokens) for s in spans.values()]), strict=True))
        logits = self._forward(list(spans.values()), [int(ends[call]) - 1 for call in ready])
        self._on_tokens(sum(len(span.tokens) for span in spans.values()))
        if ready:
            write_next_tokens(ready, logits)

    def _schedule(
        self, calls: Sequence[Generation], limits: Limits, most_slots: int
    ) -> dict[Generation, Span]:
        for call in self._slots.keys() - set(calls):
            self._pause(call)
        # When replies outgrow the cache, the newest calls wait. The oldest always goes on.
        while len(self._slots) > 1 and self._cache.in_use + len(self._slots) > most_slots:
            self._pause(next(reversed(self._slots)))

        # Only the last call can be left with part of its prompt, so none computes a prefix twice.
        spans, budget = {}, len(self._slots) + limits.prompt_tokens
        for call in [*self._slots, *(call for call in calls if call not in self._slots)]:
            if call not in self._slots and not (budget > 0 and self._admit(call, most_slots)):
                break
            done = self._slots[call]
            tokens = call.tokens[len(done) : len(done) + budget]
            parent = int(done[-1]) if len(done) else call.cache_root
            new = self._cache.extend(parent, tokens, most_slots)
            self._slots[call] = np.concatenate([done, new])
            spans[call] = Span(self._slots[call], tokens)
            budget -= len(tokens)
        return spans

    def _admit(self, call: Generation, most_slots: int) -> bool:
        # The last token is always computed, since logits are not cached.
        held = self._cache.hold(call.cache_root, call.tokens[:-1])
        room_to_write = 16 * len(self._slots)
        if self._slots and self._cache.in_use + len(call) - len(held) + room_to_write > most_slots:
            self._cache.release(held)
            return False
        self._slots[call] = np.array(held, np.int64)
        if call.cached_tokens is None:
            call.cached_tokens = len(held)
        return True

    def _pause(self, call: Generation) -> None:
        """Its slots stay in the cache until they are needed, so going on is usually free."""
        self._cache.release(self._slots.pop(call).tolist())

    @torch.inference_mode()
    def _forward(self, spans: Sequence[Span], wanted: Sequence[int]) -> torch.Tensor:
        """The logits at the `wanted` places of the packed sequence."""
        logits: torch.Tensor = self._weights.model(
            input_ids=self._tensor([[token for span in spans for token in span.tokens]]),
            position_ids=self._tensor(np.concatenate([span.positions for span in spans])[None]),
            use_cache=False,
            logits_to_keep=self._tensor(wanted),
            packed_step=PackedStep(spans, self._store, self._windows),
        ).logits
        return logits[0]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._weights.device)

    @torch.inference_mode()
    def _usual_logits(self) -> torch.Tensor:
        inputs = self._tensor([PROBE])
        output = self._weights.model(input_ids=inputs, attention_mask=inputs > 0, use_cache=False)
        logits: torch.Tensor = output.logits[0]
        return logits

    def _reproduces(self, usual: torch.Tensor) -> bool:
        """Compute the probe in two parts that are packed backwards.

        A model that mixes tokens anywhere but in its attention function gives other logits.
        """
        slots = np.arange(len(PROBE))
        self._store.reserve(len(slots), len(slots))
        parts = [Span(slots, PROBE[3:]), Span(slots[:3], PROBE[:3])]
        packed = self._forward(parts, [3, 4, 5, 0, 1, 2])
        self._bytes_per_slot = self._store.bytes_per_slot
        return self._bytes_per_slot > 0 and self._weights.logits_agree(usual, packed)
