"""Where things go in the report's charts."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

_MOST_LABEL_CHARACTERS = 30  # what fits under a chart on a phone
_LABEL_HEIGHT = 0.05  # as a share of a tall chart's height


class Axis(NamedTuple):
    start: float
    end: float
    ticks: Sequence[tuple[float, str]]

    def place(self, value: float) -> float:
        """From 0 at the start to 1 at the end."""
        return (value - self.start) / (self.end - self.start)


def axis(values: Sequence[float]) -> Axis:
    """A horizontal axis with a few round numbers. Counts start at their least, and others at 0."""
    most = max(values) or 1
    if all(isinstance(value, int) for value in values):
        least = int(min(values))
        counts = range(least, int(most) + 1, max(ceil((most - least) / 7), 1))
        return Axis(least, max(most, least + 1), [(count, f"{count:,}") for count in counts])
    unit = 10.0 ** floor(log10(most / 5))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= most / 5)
    count, digits = ceil(most / step), max(0, -floor(log10(step)))
    return Axis(0, count * step, [(n * step, f"{n * step:,.{digits}f}") for n in range(count + 1)])


def steps(values: Sequence[object]) -> Axis:
    """An axis with the values at 0, 1, 2 and so on. If they are many, only some are labelled."""
    labels = [str(value) for value in values]
    every = ceil(len(labels) * (1 + max(map(len, labels))) / _MOST_LABEL_CHARACTERS)
    return Axis(-0.5, len(labels) - 0.5, list(enumerate(labels))[::every])


def spread(heights: Sequence[float]) -> list[float]:
    """Places from 0 to 1 for the labels of these heights: in their order, and not overlapping.

    Each is a little above its height, so that the lines from two level points do not coincide.
    """
    gap, order = (
        min(_LABEL_HEIGHT, 1 / len(heights)),
        sorted(enumerate(heights), key=lambda h: h[1]),
    )
    places, lowest = list(heights), 0.0
    for below, (label, height) in enumerate(order):
        places[label] = min(max(height + gap / 2, lowest), 1 - gap * (len(order) - 1 - below))
        lowest = places[label] + gap
    return places
