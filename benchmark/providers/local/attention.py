"""Attention for many calls in one forward pass, over cache slots that they share.

The new tokens of all calls are packed into a single sequence with no padding. transformers runs
the model on it, and hands each attention layer to `attend` through its AttentionInterface.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Indices = NDArray[np.int64]

_READ_COST = 12
"""Reading a key from the cache costs about as much as attending to it from this many queries."""
_MOST_PADDING = 1.3
_GATHER_BYTES = {"cpu": 2**22}
"""Keys and values copied for one attention call. On a CPU they should fit the processor's cache."""
_ACCELERATOR_GATHER_BYTES = 2**29
_HANDLED_OPTIONS = {
    "dropout",
    "sliding_window",
    "position_ids",
    "use_cache",
    "output_router_logits",
}


class UnsupportedAttention(Exception):
    """The model's attention has a feature that `attend` lacks."""


@dataclass(frozen=True)
class Span:
    """One call's part in a forward pass."""

    slots: Indices  # of all its tokens so far, the new ones included
    tokens: list[int]  # the new ones

    @property
    def positions(self) -> Indices:
        return np.arange(len(self.slots) - len(self.tokens), len(self.slots))


class KeyValueStore:
    """Each layer's keys and values by slot. It takes memory only as slots come into use."""

    def __init__(self) -> None:
        self._tensors: dict[tuple[int, str], torch.Tensor] = {}
        self.capacity = 0

    @property
    def bytes_per_slot(self) -> int:
        return sum(tensor[0].nbytes for tensor in self._tensors.values())

    def reserve(self, slots: int, limit: int) -> None:
        if slots > self.capacity:
            # A call that runs alone may pass the limit.
            self.capacity = min(2 * slots, limit) if slots <= limit else slots + slots // 8

    def write(
        self, name: tuple[int, str], slots: torch.Tensor, states: torch.Tensor
    ) -> torch.Tensor:
        old = self._tensors.get(name, states[:0])
        if len(old) < self.capacity:
            self._tensors[name] = states.new_empty((self.capacity, *states.shape[1:]))
            self._tensors[name][: len(old)] = old
        return self._tensors[name].index_copy_(0, slots, states)


@dataclass
class _Group:
    """Calls that attend together, so that the keys that they share are read once.

    Joined end to end, `slots` lists every slot that the group reads. A mask has a column for each.
    """

    queries: list[Indices] = field(default_factory=list)  # by call: places in the packed sequence
    columns: list[Indices] = field(default_factory=list)  # by call: the columns that it may see
    slots: list[Indices] = field(default_factory=list)  # by call: those that no earlier one has
    query_count: int = 0
    key_count: int = 0

    def add(self, queries: Indices, slots: Indices, shared: int) -> None:
        own = np.arange(self.key_count, self.key_count + len(slots) - shared)
        self.columns.append(np.concatenate([self.columns[-1][:shared], own]) if shared else own)
        self.queries.append(queries)
        self.slots.append(slots[shared:])
        self.query_count += len(queries)
        self.key_count += len(own)

    def mask(self, window: int | None, out: NDArray[np.bool_]) -> None:
        row = 0
        for queries, columns in zip(self.queries, self.columns, strict=True):
            for end in range(len(columns) - len(queries) + 1, len(columns) + 1):
                out[row, columns[max(end - (window or end), 0) : end]] = True
                row += 1
        out[row:] = out[row - 1]  # padding repeats the last query


def _cost(queries: int, keys: int) -> int:
    return keys * (queries + _READ_COST)


def _groups(spans: Sequence[Span]) -> list[_Group]:
    """Sorted by their slots, calls with a common prefix are neighbours, and join where it pays."""
    ends = np.cumsum([len(span.tokens) for span in spans])
    groups: list[_Group] = []
    previous: Indices = np.empty(0, np.int64)
    for span, end in sorted(zip(spans, ends, strict=True), key=lambda s: s[0].slots.tobytes()):
        queries, keys = len(span.tokens), len(span.slots)
        shared = int((previous[:keys] == span.slots[: len(previous)]).sum())
        if shared:
            last = groups[-1]
            together = _cost(last.query_count + queries, last.key_count + keys - shared)
            if together > _cost(last.query_count, last.key_count) + _cost(queries, keys):
                shared = 0
        if not shared:
            groups.append(_Group())
        groups[-1].add(np.arange(end - queries, end), span.slots, shared)
        previous = span.slots
    return groups


def _buckets(groups: list[_Group], most_keys: int) -> Iterator[list[_Group]]:
    """Groups of similar size, which are padded to one shape and take one attention call."""
    bucket: list[_Group] = []
    queries = keys = cost = 0
    for group in sorted(groups, key=lambda group: (group.query_count, group.key_count)):
        own = _cost(group.query_count, group.key_count)
        queries, keys, cost = group.query_count, max(keys, group.key_count), cost + own
        padded = keys * (len(bucket) + 1)
        if bucket and (padded > most_keys or _cost(queries, padded) > _MOST_PADDING * cost):
            yield bucket
            bucket, keys, cost = [], group.key_count, own
        bucket.append(group)
    yield bucket


def _padded(rows: list[Indices], device: torch.device) -> torch.Tensor:
    """Padding repeats a real entry, since an unwritten slot may hold NaN, which no mask hides."""
    table = np.empty((len(rows), max(map(len, rows))), np.int64)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)], padded[len(row) :] = row, row[-1]
    return torch.from_numpy(table).to(device)


class _Bucket:
    def __init__(self, groups: list[_Group], device: torch.device) -> None:
        self._groups = groups
        self.queries = _padded([np.concatenate(group.queries) for group in groups], device)
        self._slots = _padded([np.concatenate(group.slots) for group in groups], device)
        self._masks: dict[tuple[int | None, int], torch.Tensor] = {}

    def attend(
        self,
        query: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        scaling: float | None,
        window: int | None,
    ) -> torch.Tensor:
        def read(states: torch.Tensor) -> torch.Tensor:
            chosen = states.index_select(0, self._slots.flatten())
            return torch.unflatten(chosen, 0, self._slots.shape).transpose(1, 2)

        # The query heads that share a key head become extra queries, so no key is copied for them.
        heads, repeats = keys.shape[1], query.shape[1] // keys.shape[1]
        asked = (
            query[self.queries]
            .transpose(1, 2)
            .reshape(len(self.queries), heads, -1, query.shape[2])
        )
        mask = self._mask(window, repeats, query)
        output = torch.nn.functional.scaled_dot_product_attention(
            asked, read(keys), read(values), mask, scale=scaling
        )
        return torch.unflatten(output, 2, (repeats, -1)).flatten(1, 2).transpose(1, 2)

    def _mask(self, window: int | None, repeats: int, like: torch.Tensor) -> torch.Tensor:
        if (window, repeats) not in self._masks:
            visible = np.zeros((*self.queries.shape, self._slots.shape[1]), bool)
            for group, rows in zip(self._groups, visible, strict=True):
                group.mask(window, rows)
            hidden = torch.from_numpy(~visible).to(like.device)
            mask = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
            self._masks[window, repeats] = mask.repeat(1, repeats, 1)[:, None]
        return self._masks[window, repeats]


class PackedStep:
    """What every layer needs to know about one forward pass."""

    def __init__(
        self, spans: Sequence[Span], store: KeyValueStore, windows: Sequence[int | None]
    ) -> None:
        self._spans, self._store, self.windows = spans, store, windows
        self._buckets: list[_Bucket] = []

    def _plan(self, key: torch.Tensor) -> None:
        new = [span.slots[-len(span.tokens) :] for span in self._spans]
        self._new_slots = torch.from_numpy(np.concatenate(new)).to(key.device)
        most_bytes = _GATHER_BYTES.get(key.device.type, _ACCELERATOR_GATHER_BYTES)
        buckets = _buckets(_groups(self._spans), most_bytes // (2 * key[0].nbytes))
        self._buckets = [_Bucket(groups, key.device) for groups in buckets]

    def attend(
        self,
        layer: int,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scaling: float | None,
    ) -> torch.Tensor:
        """Tensors are (token, head, feature)."""
        if not self._buckets:
            self._plan(key)
        # All writes come before any read, so a call can use a prefix that this same pass computes.
        keys = self._store.write((layer, "keys"), self._new_slots, key)
        values = self._store.write((layer, "values"), self._new_slots, value)
        output = query.new_empty((*query.shape[:2], value.shape[2]))
        for bucket in self._buckets:
            output[bucket.queries] = bucket.attend(
                query, keys, values, scaling, self.windows[layer]
            )
        return output


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    packed_step: PackedStep,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """An attention function in the form that transformers' AttentionInterface takes."""
    options["attention_mask"] = attention_mask
    for name, option in options.items():
        if name not in _HANDLED_OPTIONS and option is not None and option is not False:
            raise UnsupportedAttention(name)
    # The probe is too short to reveal a wrong window, so the layer and the config must agree.
    if options.get("sliding_window") != packed_step.windows[module.layer_idx]:
        raise UnsupportedAttention("sliding_window")
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    return packed_step.attend(module.layer_idx, query, key, value, scaling)[None], None
