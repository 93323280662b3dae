"""A part of a matrix, chosen on the command line. It shares the cache and nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from benchmark.core.errors import InputError, unknown

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Part:
    limit: int | None = None
    attacker: tuple[str, ...] = ()
    technique: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    dataset: tuple[str, ...] = ()

    @classmethod
    def of(cls, limit: int | None = None, **chosen: Names) -> Self:
        if limit is not None and (type(limit) is not int or limit < 1):
            raise InputError("the limit must be a whole number of objectives, 1 or more")
        for name in chosen:  # the API passes on any keyword that it does not take itself
            if name not in vars(cls()):
                raise InputError(f"unknown argument {name!r}")
        lists = {kind: [n] if isinstance(n, str) else n or () for kind, n in chosen.items()}
        return cls(limit, **{kind: tuple(names) for kind, names in lists.items()})

    def __bool__(self) -> bool:
        return bool(str(self))

    def __str__(self) -> str:
        options = vars(self) | {"limit": [self.limit] if self.limit else []}
        return " ".join(f"--{kind} {name}" for kind, names in options.items() for name in names)

    def choose(self, kind: str, aliases: Mapping[str, Sequence[str]]) -> list[str]:
        """The keys of `aliases` that were chosen, by their own name or by one that they list."""
        wanted, valid = getattr(self, kind), {*aliases}.union(*aliases.values())
        for name in wanted:
            if name not in valid:
                raise unknown(kind, name, valid - {""})
        return [key for key, also in aliases.items() if not wanted or {key, *also} & {*wanted}]


WHOLE = Part()


def part_name(name: str) -> str:
    """Runs of a part have a name of their own, and with it their own folder and history."""
    return f"{name}-part"
