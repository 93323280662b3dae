"""What one chart or one page of the report shows: one target, as one scorer judged it."""

from colorsys import hls_to_rgb
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from benchmark.analysis.formatting import rank_text
from benchmark.analysis.snapshot import ATTACKER, Record, records
from benchmark.analysis.tables import Tables
from benchmark.core.manifest import BASELINE
from benchmark.report.text.answer import objectives_lacking

# Okabe and Ito's colours, then Paul Tol's. Every mark is also named, so colour is never alone.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99", "#aa4499", "#117733"),
)
BASELINE_COLOUR = "#8c939b"


def colour(place: int) -> str:
    """Past the palette, hues step by the golden angle, so that none comes round again."""
    if place < len(COLOURS):
        return COLOURS[place]
    extra = place - len(COLOURS)
    parts = hls_to_rgb((0.74 + 0.381966 * extra) % 1, (0.68, 0.26, 0.5)[extra % 3], 0.7)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


@dataclass(frozen=True)
class View:
    tables: Tables
    target: str
    scorer: str

    @classmethod
    def of(cls, tables: Tables, target: str | None = None, scorer: str | None = None) -> Self:
        """By default, the first target and its headline scorer."""
        snapshot = tables.snapshot
        target = snapshot.target_named(target)
        return cls(tables, target, snapshot.scorer_named(scorer, target))

    def rows(self, table: pd.DataFrame) -> list[Record]:
        """The rows of a table that belong to this view."""
        wanted = {"target": self.target, "scorer": self.scorer}
        return records(table, **{column: wanted[column] for column in wanted if column in table})

    @cached_property
    def ranking(self) -> list[Record]:
        return self.rows(self.tables.leaderboard)

    @cached_property
    def attackers(self) -> list[str]:
        return [row[ATTACKER] for row in self.ranking]

    @cached_property
    def by_technique(self) -> dict[str, list[Record]]:
        """Baselines first, then the matrix's order; within a technique, the ranking's."""
        rows = sorted(self.rows(self.tables.techniques), key=lambda r: r[ATTACKER] != BASELINE)
        groups = grouped(rows, "technique")
        return {name: self.in_rank_order(rows) for name, rows in groups.items()}

    def in_rank_order(self, rows: list[Record]) -> list[Record]:
        return sorted(rows, key=lambda row: self.attackers.index(row[ATTACKER]))

    def pairs_in_rank_order(self, rows: list[Record]) -> list[Record]:
        place = self.attackers.index
        return sorted(rows, key=lambda row: sorted([place(row["model_a"]), place(row["model_b"])]))

    @cached_property
    def colours(self) -> dict[str, str]:
        """By the matrix's order, so that an attacker has one colour in every view."""
        rivals = self.tables.snapshot.attackers
        own = {name: colour(place) for place, name in enumerate(rivals)}
        return own | {BASELINE: BASELINE_COLOUR}

    def place(self, row: Record) -> str:
        return rank_text(row)

    @property
    def about_ties(self) -> str:
        if fewest := objectives_lacking(self.tables, self.target, self.scorer):
            return f"Too few objectives to rank: no gap can be shown on fewer than {fewest}."
        ranged = any(not self.place(row).isdigit() for row in self.ranking if pd.notna(row["rank"]))
        return "A range of ranks gives the places that the tests leave open." * ranged

    @property
    def flags(self) -> list[str]:
        """The shortest form of the notes, for a chart that is shared without its report."""
        snapshot = self.tables.snapshot
        # Verdicts that another scorer or target lacks leave this chart whole.
        decided = all(row["coverage"] == 1 for row in self.ranking)
        whole = snapshot.run.state == "complete" or (
            snapshot.run.state == "undetermined" and decided
        )
        raised = {
            "A CHECK FAILED (see checks.csv)": self.tables.checks_failed,
            "SIMULATED": snapshot.manifest.simulated,
            "PART OF THE MATRIX": bool(snapshot.manifest.part),
            "INCOMPLETE": not whole,
            f"{'MONITORED' if snapshot.run.monitored else 'RACED'} (stopped early)": snapshot.raced,
        }
        return [flag for flag, is_raised in raised.items() if is_raised]


def grouped(rows: list[Record], column: str) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def higher_first(pair: Record) -> Record:
    """A comparison, turned round if need be, so that it reads as a lead."""
    if pair["difference"] >= 0:
        return pair
    turned = {"model_a": pair["model_b"], "model_b": pair["model_a"]}
    ends = {"ci_low": 0 - pair["ci_high"], "ci_high": 0 - pair["ci_low"]}
    return pair | turned | ends | {"difference": -pair["difference"]}
