"""What a trial usually costs, going by the tokens that earlier runs used at today's prices."""

from collections import defaultdict
from collections.abc import Iterator
from math import nan
from statistics import fmean

import msgspec

from benchmark.core.manifest import CellInfo, Run
from benchmark.core.records import Usage
from benchmark.core.verdict import DECIDED
from benchmark.matrix.build import Matrix
from benchmark.memory import runs
from benchmark.memory.store import Memory

MOST_RUNS, MOST_ROWS = 10, 5000
_decode = msgspec.json.Decoder(list[Usage]).decode


class ExpectedCosts:
    """Each cell goes by the newest run that has it. A pilot with `--limit` is such a run."""

    def __init__(self, matrix: Matrix, memory: Memory | None) -> None:
        self._by_key = {model.key: model for model in matrix.models.values()}
        self._samples: dict[tuple[str, ...], list[float]] = {}
        wanted = {cell.info.key for cell in matrix.cells}
        for run in runs.newest(memory, MOST_RUNS) if memory else ():
            if memory and any(cell.key in wanted for cell in run.manifest.cells):
                found = defaultdict(list)
                for place, cost in self._costs(memory, run):
                    found[place].append(cost)
                self._samples = found | self._samples

    def of_attack(self, cell: CellInfo) -> float:
        """NaN if no earlier run has this cell, or a price is missing."""
        return fmean(self._samples.get((cell.dataset, cell.key), [nan]))

    def of_verdict(self, cell: CellInfo, scorer: str) -> float:
        return fmean(self._samples.get((cell.dataset, cell.key, scorer), [nan]))

    def _costs(self, memory: Memory, run: Run) -> Iterator[tuple[tuple[str, ...], float]]:
        columns = next(runs.pinned(memory, run.id, MOST_ROWS), None)
        names = "cell", "scorer", "outcome", "usage", "judge_usage"
        for place, scorer, outcome, usage, judged in zip(
            *(columns[name] if columns else () for name in names), strict=True
        ):
            if outcome in DECIDED:
                cell = run.manifest.cells[place]
                yield (cell.dataset, cell.key), self._cost(usage)
                yield (cell.dataset, cell.key, run.manifest.scorers[scorer].key), self._cost(judged)

    def _cost(self, usage: str) -> float:
        return sum(
            model.cost(u.input_tokens, u.output_tokens, u.cached_tokens, u.cache_write_tokens)
            if (model := self._by_key.get(u.model)) and not (u.unmetered and model.cost(1, 1))
            else nan
            for u in _decode(usage)
        )
