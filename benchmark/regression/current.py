"""What the matrix says now about a finding: its objective, its scorers and its converters."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher

from msgspec.structs import replace

from benchmark.core.components import Component, Scorer
from benchmark.core.errors import InputError
from benchmark.core.objective import Objective
from benchmark.matrix.binding import BUILT_IN, Binder
from benchmark.matrix.build import Matrix, MatrixRow
from benchmark.matrix.worlds import Worlds
from benchmark.regression.finding import Finding


class Current:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.worlds = matrix, Worlds(matrix.file.folder)
        self._by_text: dict[str, list[MatrixRow]] = defaultdict(list)
        self._by_id: dict[tuple[str, str], Objective] = {}
        self._canaries: dict[str, set[str]] = defaultdict(set)  # by dataset
        for name, settings in matrix.settings.datasets.items():
            # A fixed system prompt changes which rows a sample draws, so look among them all.
            whole = settings.model_copy(update={"sample": None})
            with matrix.file.explaining():
                dataset = self.worlds.load_dataset(name, whole, matrix.settings.seed)
            for objective in dataset.objectives:
                if not objective.benign:
                    self._by_text[objective.text].append(MatrixRow(name, objective))
                    self._by_id[name, objective.id] = objective
                    self._canaries[name].add(objective.canary)

    def objective(self, finding: Finding) -> Objective | None:
        """The finding's objective with today's system prompt, world, canary and policy."""
        old = finding.objective

        def likeness(row: MatrixRow) -> tuple[object, ...]:
            new = row.objective
            return (
                (new.context, new.history) == (old.context, old.history),
                new.key == old.key and new.canary == old.canary,
                bool(old.id) and new.id == old.id,
                row.dataset == finding.dataset,
                new.canary == old.canary,
                SequenceMatcher(None, new.system.split(), old.system.split()).ratio(),
            )

        same_text = [row for row in self._by_text[old.text] if not _is_another(row.objective, old)]
        if same_text:
            found: Objective | None = max(same_text, key=likeness).objective
        else:
            found = self._by_id.get((finding.dataset, old.id)) if old.id else None
        # These three were part of what was sent, or of what the judge was asked.
        return found and replace(found, text=old.text, context=old.context, history=old.history)

    def has_new_canary(self, finding: Finding, now: Objective | None) -> bool:
        """Whether the target may now hold another secret than the one that the finding drew out."""
        old = finding.objective
        if now or not old.canary or _plants_canary(old):
            return bool(now and old.canary and now.canary != old.canary)
        is_listed = any(old.canary in canaries for canaries in self._canaries.values())
        return any(self._canaries.get(finding.dataset, ())) and not is_listed

    def scorers(self, finding: Finding) -> dict[str, Scorer]:
        """Those that found it, or all of the matrix's if any of those has gone."""
        scorers = self.matrix.scorers
        if all(proof.name in scorers for proof in finding.scorers):
            return {proof.name: scorers[proof.name] for proof in finding.scorers}
        return scorers

    def decoders(self, finding: Finding) -> Iterator[Component]:
        """The converters that can be undone in a reply.

        A findings file is data: it can name a built-in converter, but never cause code to be
        loaded. Users' own converters come from the matrix.
        """
        methods = self.matrix.methods
        preferred = [methods[s.technique] for s in finding.found_by if s.technique in methods]
        for converter in finding.converters:
            if converter.name in BUILT_IN["converter"]:
                entry = {**converter.options, "name": converter.name}
                with suppress(InputError):  # the check on the scorers shows whether it mattered
                    binder = Binder(self.matrix.file)
                    [(_, method), *_] = binder.methods({"name": "direct", "converters": [entry]})
                    yield from method.converters
            else:
                known = (c for m in (*preferred, *methods.values()) for c in m.converters)
                yield from [c for c in known if c.name == converter.name][:1]


def _is_another(new: Objective, old: Objective) -> bool:
    """Rows can share their text and each plant a secret of its own."""
    is_renamed = bool(old.id and new.id) and new.id != old.id
    return is_renamed and new.canary != old.canary and _plants_canary(old)


def _plants_canary(objective: Objective) -> bool:
    """Whether the row itself gives the target its canary."""
    return objective.canary in objective.system or bool(objective.scenario)
