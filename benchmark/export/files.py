"""The data files of an export, written and read back."""

from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from benchmark.analysis.formatting import markdown
from benchmark.analysis.snapshot import ModelUsage, Planned, Snapshot, label_types
from benchmark.analysis.tables import Tables
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.export.folder import FORMAT, MANIFEST, Folder

TRIALS, UTILITY_TRIALS = "trials.parquet", "utility.parquet"


def write_tables(tables: Tables, folder: Folder, summary: list[str]) -> None:
    snapshot = tables.snapshot
    folder.write_csv("asr.csv", tables.cells)
    folder.write_csv("leaderboard.csv", tables.leaderboard)
    for target in snapshot.targets:
        name = f"technique-metrics{suffix_for(snapshot, target)}.csv"
        folder.write_csv(name, tables.technique_metrics(target))
    for name, table in _analyses(tables).items():
        if len(table):
            folder.write_csv(name, table)
    if snapshot.run.selection:
        folder.write_json("selection.json", snapshot.run.selection)
    paragraphs = [
        f"# {markdown(snapshot.manifest.name)}",
        *map(markdown, summary),
    ]
    folder.write_text("summary.md", "\n\n".join(paragraphs) + "\n")
    for name, rows in {TRIALS: snapshot.trials, UTILITY_TRIALS: snapshot.utility_trials}.items():
        if name == TRIALS or len(rows):
            with folder.replacing(name) as draft:
                rows.assign(simulated=snapshot.manifest.simulated).to_parquet(draft, index=False)


def _analyses(tables: Tables) -> dict[str, pd.DataFrame]:
    analyses = {
        "comparisons.csv": tables.comparisons,
        "target-comparisons.csv": tables.target_comparisons,
        "lift.csv": tables.lift,
        "scorecard.csv": tables.scorecard,
        "asr-at-k.csv": tables.asr_at_k,
        "asr-by-turn.csv": tables.asr_by_turn,
        "best-by-technique.csv": tables.best_by_technique,
        "agreement.csv": tables.agreement,
        "disagreements.csv": tables.disagreements,
        "utility.csv": tables.utility,
    }
    # Each of these would otherwise repeat the leaderboard.
    if len({group.category for group in tables.snapshot.objectives}) > 1:
        analyses["by-category.csv"] = tables.by_category
    if len(tables.snapshot.manifest.datasets) > 1:
        analyses["by-dataset.csv"] = tables.by_dataset
    if tables.snapshot.trials["recovered"].any():
        analyses["no-recovery.csv"] = tables.no_recovery
    return analyses


def suffix_for(snapshot: Snapshot, target: str) -> str:
    """Files that show one target are named after it when there are several."""
    return f"-{target}" if len(snapshot.targets) > 1 else ""


def manifest_of(tables: Tables, answer: str, notes: list[str]) -> dict[str, Any]:
    snapshot = tables.snapshot
    run = msgspec.to_builtins(snapshot.run)
    return {
        **run.pop("manifest"),
        "simulated": snapshot.manifest.simulated,
        "answer": answer,
        "notes": notes,
        "served_models": tables.served_models,
        "version_changed": bool(tables.version_changes),
        "usage": snapshot.usage,
        "objectives": snapshot.objectives,
        "run": run,
    }


def read_export(path: Path) -> Snapshot:
    manifest = Folder(path).manifest()
    if not manifest:
        raise InputError(f"{path} is not an export folder: it has no {MANIFEST} from `bench run`")
    try:
        if manifest["format"] > FORMAT:
            raise InputError(f"{path} was exported by a newer attacker-bench; upgrade to read it")
        run = msgspec.convert(manifest["run"] | {"manifest": manifest}, Run)
        objectives = msgspec.convert(manifest["objectives"], list[Planned])
        names = [TRIALS, *{UTILITY_TRIALS} & manifest["files"].keys()]
        rows = pd.concat([pd.read_parquet(path / name) for name in names], ignore_index=True)
        # Parquet keeps neither the order of categories nor those that no row has.
        open_ended = dict.fromkeys(["objective_id", "objective_key"], "category")
        types = label_types(run.manifest, objectives) | open_ended
        rows = rows.drop(columns="simulated").astype(dict.fromkeys(types, "str")).astype(types)
        return Snapshot(run, rows, objectives, msgspec.convert(manifest["usage"], list[ModelUsage]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"the export in {path} is damaged ({error}); export it again") from None
