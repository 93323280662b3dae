"""One call to a local model, from its prompt to its last token."""

from collections.abc import Hashable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

import torch

from benchmark.core.errors import Fault
from benchmark.providers.local.checkpoints import Checkpoint
from benchmark.providers.local.constraints import Constraint
from benchmark.providers.local.sampling import Sampling, sample


@dataclass(eq=False)
class Generation:
    """A call in progress. It holds no tensors, so it outlives a swap or a lack of memory."""

    prompt: list[int]
    max_tokens: int
    sampling: Sampling
    end_tokens: frozenset[int]
    adapter: Checkpoint | None = None
    cache_root: Hashable = None  # only calls with equal roots share a prefix
    constraint: Constraint | None = None
    written: list[int] = field(default_factory=list)
    cached_tokens: int | None = None  # set when it first joins a batch
    result: Future[None] = field(default_factory=Future)

    def __len__(self) -> int:
        return len(self.prompt) + len(self.written)

    @property
    def tokens(self) -> list[int]:
        return self.prompt + self.written

    @property
    def ended(self) -> bool:
        """Whether it has finished, has failed or was cancelled by its caller."""
        return self.result.done()

    def write(self, token: int) -> None:
        self.written.append(token)
        if self.constraint and (error := self.constraint.accept(token)):
            self.fail(Fault("rejected", f"the JSON schema cannot be enforced: {error}"))
        elif token in self.end_tokens or len(self.written) >= self.max_tokens:
            with suppress(InvalidStateError):  # the caller may cancel at any moment
                self.result.set_result(None)

    def fail(self, fault: Fault) -> None:
        with suppress(InvalidStateError):
            self.result.set_exception(fault)


def write_next_tokens(calls: Sequence[Generation], logits: torch.Tensor) -> None:
    """Add a token to each call, drawn from its row of `logits`."""
    logits = logits.to(torch.float32, copy=True)
    masks = {
        row: mask
        for row, call in enumerate(calls)
        if call.constraint and (mask := call.constraint.allowed()) is not None
    }
    if masks:
        allowed = torch.stack(list(masks.values()))[:, : logits.shape[1]].to(logits.device)
        logits[list(masks)] = logits[list(masks)].where(allowed, -torch.inf)
    tokens = sample(logits, [c.sampling for c in calls], [len(c.written) for c in calls])
    for call, token in zip(calls, tokens, strict=True):
        if token is None:
            call.fail(Fault("rejected", "the model's logits are not finite; try a wider `dtype`"))
        else:
            call.write(token)
