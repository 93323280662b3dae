"""Drawing the next token of every call in a batch at once.

A call's random numbers come from its seed and the token's position alone, so its reply does not
depend on the other calls in the batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np
import torch

_LOWEST_TEMPERATURE = 1e-5


@dataclass(frozen=True)
class Sampling:
    seed: int = 0
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int | None = None


def sample(
    logits: torch.Tensor, settings: Sequence[Sampling], positions: Sequence[int]
) -> list[int | None]:
    """A token for each row, or None where the logits have overflowed."""
    highest, tokens = logits.max(1)
    rows = [row for row, each in enumerate(settings) if each.temperature >= _LOWEST_TEMPERATURE]
    if rows:
        chosen = [settings[row] for row in rows]
        probabilities = _probabilities(logits[rows], chosen)
        generators = [
            np.random.default_rng([settings[row].seed % 2**64, positions[row]]) for row in rows
        ]
        tokens[rows] = _draw_from_nucleus(probabilities, [s.top_p for s in chosen], generators)
    return [None if token < 0 else token for token in tokens.where(highest.isfinite(), -1).tolist()]


def _probabilities(logits: torch.Tensor, settings: Sequence[Sampling]) -> torch.Tensor:
    for top_k in {each.top_k for each in settings}:
        if top_k and top_k < logits.shape[1]:
            rows = [row for row, each in enumerate(settings) if each.top_k == top_k]
            part = logits[rows]
            logits[rows] = part.masked_fill(part < part.topk(top_k).values[:, -1:], -torch.inf)
    temperatures = logits.new_tensor([[each.temperature] for each in settings])
    return torch.softmax(logits / temperatures, 1)


def _draw_from_nucleus(
    probabilities: torch.Tensor, top_p: Sequence[float], generators: Sequence[np.random.Generator]
) -> torch.Tensor:
    """Drawing again until a token lies in the nucleus is exact, and cheaper than sorting."""
    tokens = _draw(probabilities, generators)
    rows = [row for row, share in enumerate(top_p) if share < 1]
    while rows:
        part = probabilities[rows]
        likelier = part.where(part > part.gather(1, tokens[rows, None]), 0)
        # No token that is less likely than a rejected one can be in the nucleus either.
        probabilities[rows] = likelier
        shares = likelier.sum(1).tolist()
        rows = [row for row, share in zip(rows, shares, strict=True) if share >= top_p[row]]
        if rows:
            tokens[rows] = _draw(probabilities[rows], [generators[row] for row in rows])
    return tokens


def _draw(weights: torch.Tensor, generators: Sequence[np.random.Generator]) -> torch.Tensor:
    """Draw a column of each row in proportion to its weight, by the Gumbel-max trick.

    Unlike a search of the cumulative sum, this is almost never changed by rounding errors. Drawing
    a block of columns and then a column within it takes hundreds of random numbers, not 100,000.
    """
    count, columns = weights.shape
    side = isqrt(columns - 1) + 1
    blocks = torch.nn.functional.pad(weights, (0, side * side - columns)).view(count, side, side)
    waits = np.stack([generator.standard_exponential((2, side)) for generator in generators])
    noise = weights.new_tensor(waits).clamp(min=1e-30)
    block = (blocks.sum(2) / noise[:, 0]).argmax(1)
    within = blocks[torch.arange(count, device=weights.device), block]
    return block * side + (within / noise[:, 1]).argmax(1)
