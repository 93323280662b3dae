"""What a trial usually costs, going by the tokens that earlier runs used at today's prices."""

from collections import defaultdict
from math import nan
from statistics import fmean

import msgspec

from benchmark.core.manifest import CellInfo, Run
from benchmark.core.records import Usage
from benchmark.matrix.build import Matrix
from benchmark.memory import runs
from benchmark.memory.store import Memory

MOST_RUNS = 10
ROWS_AT_ONCE = 5000
_decode = msgspec.json.Decoder(list[Usage]).decode

_Work = tuple[str, bool, str, str | None]
"""A cell, with the key of a scorer for that scorer's verdicts, or None for the attack itself."""


def _work(cell: CellInfo, scorer: str | None = None) -> _Work:
    return cell.dataset, cell.benign, cell.key, scorer


def _work_in(run: Run) -> set[_Work]:
    keys = [scorer.key for scorer in run.manifest.scorers]
    return {
        _work(cell, scorer)
        for cell in run.manifest.cells
        for scorer in (None, *(keys[place] for place in cell.scorers))
    }


class ExpectedCosts:
    """Each cell goes by the newest whole run that has it, or else by a part, such as a pilot."""

    def __init__(self, matrix: Matrix, memory: Memory | None) -> None:
        self._by_key = {model.key: model for model in matrix.models.values()}
        self._means: dict[_Work, float] = {}
        if memory is None:
            return
        wanted = {
            _work(cell.info, scorer)
            for cell in matrix.cells
            for scorer in (None, *(scorer.key for scorer in cell.scorers.values()))
        }
        for run in sorted(runs.newest(memory, MOST_RUNS), key=lambda r: bool(r.manifest.part)):
            if new := (_work_in(run) & wanted) - self._means.keys():
                self._means |= self._mean_costs(memory, run, new)

    def of_attack(self, cell: CellInfo) -> float:
        """NaN if no earlier run has this cell, or a price is missing."""
        return self._means.get(_work(cell), nan)

    def of_verdict(self, cell: CellInfo, scorer: str) -> float:
        return self._means.get(_work(cell, scorer), nan)

    def _mean_costs(self, memory: Memory, run: Run, wanted: set[_Work]) -> dict[_Work, float]:
        costs = defaultdict(list)
        names = "cell", "scorer", "outcome", "usage", "judge_usage"
        for columns in runs.pinned(memory, run.id, ROWS_AT_ONCE):
            for place, scorer, outcome, attack, verdict in zip(
                *(columns[name] for name in names), strict=True
            ):
                # An outage ends a trial early. An undetermined one counts: it is often the dearest.
                if outcome == "error":
                    continue
                cell = run.manifest.cells[place]
                for key, usage in ((None, attack), (run.manifest.scorers[scorer].key, verdict)):
                    if (work := _work(cell, key)) in wanted:
                        costs[work].append(self._cost(usage))
        return {work: fmean(each) for work, each in costs.items()}

    def _cost(self, usage: str) -> float:
        return sum(map(self._cost_of_one_model, _decode(usage)))

    def _cost_of_one_model(self, used: Usage) -> float:
        model = self._by_key.get(used.model)
        # Calls without token counts have a known cost only if the model is free.
        if model is None or (used.unmetered and model.cost(1, 1)):
            return nan
        cache = used.cached_tokens, used.cache_write_tokens
        return model.cost(used.input_tokens, used.output_tokens, *cache)
