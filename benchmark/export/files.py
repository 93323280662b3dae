"""The data files of an export, written and read back."""

from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.export.folder import FORMAT, MANIFEST, Folder
from benchmark.export.snapshot import ModelUsage, Planned, Snapshot
from benchmark.export.tables import Tables

TRIALS, UTILITY_TRIALS = "trials.parquet", "utility.parquet"


def write_tables(tables: Tables, folder: Folder) -> None:
    snapshot = tables.snapshot
    folder.write_csv("asr.csv", tables.cells)
    folder.write_csv("leaderboard.csv", tables.leaderboard)
    for target in snapshot.targets:
        name = f"technique-metrics{suffix_for(snapshot, target)}.csv"
        folder.write_csv(name, tables.technique_metrics(target))
    if snapshot.run.selection:
        folder.write_json("selection.json", snapshot.run.selection)
    utility = snapshot.rows[~snapshot.rows["scorer"].isin(snapshot.scorers)]
    for name, rows in {TRIALS: snapshot.trials, UTILITY_TRIALS: utility}.items():
        if name == TRIALS or len(rows):
            with folder.replacing(name) as draft:
                rows.assign(simulated=snapshot.manifest.simulated).to_parquet(draft, index=False)


def suffix_for(snapshot: Snapshot, target: str) -> str:
    """Files that show one target are named after it when there are several."""
    return f"-{target}" if len(snapshot.targets) > 1 else ""


def manifest_of(tables: Tables) -> dict[str, Any]:
    snapshot = tables.snapshot
    run = msgspec.to_builtins(snapshot.run)
    return {
        **run.pop("manifest"),
        "simulated": snapshot.manifest.simulated,
        "notes": tables.notes,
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
        names = [name for name in (TRIALS, UTILITY_TRIALS) if name in manifest["files"]]
        rows = pd.concat([pd.read_parquet(path / name) for name in names], ignore_index=True)
        return Snapshot(
            msgspec.convert(manifest["run"] | {"manifest": manifest}, Run),
            rows.drop(columns="simulated"),
            msgspec.convert(manifest["objectives"], list[Planned]),
            msgspec.convert(manifest["usage"], list[ModelUsage]),
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"the export in {path} is damaged ({error}); export it again") from None
