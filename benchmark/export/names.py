"""The names of an export's files. It loads no heavy library, so a run can check them first."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from benchmark.analysis.snapshot import Snapshot

MANIFEST = "manifest.json"
SUMMARY = "summary.md"
SELECTION = "selection.json"
TRIALS = "trials.parquet"
UTILITY_TRIALS = "utility.parquet"
TRANSCRIPTS = "transcripts.jsonl"
REPORT = "report.html"
TECHNIQUE_METRICS = "technique-metrics.csv"


class CsvFile(NamedTuple):
    table: str  # an attribute of `Tables`
    when: Callable[["Snapshot"], bool] = lambda snapshot: True
    even_if_empty: bool = False


TABLES = {
    "checks.csv": CsvFile("checks", even_if_empty=True),
    "asr.csv": CsvFile("cells", even_if_empty=True),
    "leaderboard.csv": CsvFile("leaderboard", even_if_empty=True),
    "comparisons.csv": CsvFile("comparisons"),
    "target-comparisons.csv": CsvFile("target_comparisons"),
    "lift.csv": CsvFile("lift"),
    "scorecard.csv": CsvFile("scorecard"),
    "asr-at-k.csv": CsvFile("asr_at_k"),
    "asr-by-turn.csv": CsvFile("asr_by_turn"),
    "best-by-technique.csv": CsvFile("best_by_technique"),
    "agreement.csv": CsvFile("agreement"),
    "disagreements.csv": CsvFile("disagreements"),
    "by-language.csv": CsvFile("by_language"),
    "breaches.csv": CsvFile("breaches"),
    "utility.csv": CsvFile("utility"),
    "reasons.csv": CsvFile("reasons", even_if_empty=True),
    "sweeps.csv": CsvFile("sweeps"),
    "trends.csv": CsvFile("trends"),
    "equal-spend.csv": CsvFile("equal_spend"),
    "contributions.csv": CsvFile("contributions"),
    "unique-wins.csv": CsvFile("unique_wins"),
    "unbroken.csv": CsvFile("unbroken"),
    "mixes.csv": CsvFile("mixes"),
    "variety.csv": CsvFile("variety"),
    # Without its condition, each of these would repeat the leaderboard.
    "by-category.csv": CsvFile(
        "by_category", lambda s: len({o.category for o in s.objectives}) > 1
    ),
    "by-dataset.csv": CsvFile("by_dataset", lambda s: len(s.manifest.datasets) > 1),
    "no-recovery.csv": CsvFile("no_recovery", lambda s: bool(s.trials["recovered"].any())),
}


def per_target(name: str, targets: Sequence[str]) -> dict[str, str]:
    """The file for each target. Its name includes the target only when there are several."""
    stem, _, extension = name.rpartition(".")
    return {t: f"{stem}-{t}.{extension}" if len(targets) > 1 else name for t in targets}


def data_files(targets: Sequence[str]) -> list[str]:
    """Every file that an export may write, apart from charts, transcripts and a race's."""
    metrics = per_target(TECHNIQUE_METRICS, targets).values()
    return [MANIFEST, SUMMARY, TRIALS, UTILITY_TRIALS, *TABLES, *metrics]
