"""The data files of an export, written and read back."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from benchmark.analysis.snapshot import ModelUsage, Planned, Snapshot, label_types
from benchmark.analysis.tables import Tables
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.export import names
from benchmark.export.csv_text import without_quote
from benchmark.export.drafts import Drafts
from benchmark.export.folder import Folder
from benchmark.export.ownership import exported_files, read_file_list
from benchmark.export.upgrade import FORMAT, upgraded_trials


def write_tables(tables: Tables, drafts: Drafts) -> None:
    snapshot = tables.snapshot
    for name, file in names.TABLES.items():
        if file.when(snapshot) and (
            len(table := getattr(tables, file.table)) or file.even_if_empty
        ):
            drafts.write_csv(name, table)
    for target, name in names.per_target(names.TECHNIQUE_METRICS, snapshot.targets).items():
        drafts.write_csv(name, tables.technique_metrics(target))
    if snapshot.run.selection:
        drafts.write_json(names.SELECTION, snapshot.run.selection)
    trials = {names.TRIALS: snapshot.trials, names.UTILITY_TRIALS: snapshot.utility_trials}
    for name, rows in trials.items():
        if name == names.TRIALS or len(rows):
            marked = rows.assign(simulated=snapshot.manifest.simulated)
            drafts.open(name).write(marked.to_parquet(index=False))


def manifest_of(tables: Tables, **wording: object) -> dict[str, Any]:
    snapshot = tables.snapshot
    run = msgspec.to_builtins(snapshot.run)
    return {
        **run.pop("manifest"),
        "simulated": snapshot.manifest.simulated,
        **wording,
        "served_models": tables.served_models,
        "version_changed": bool(tables.version_changes),
        "usage": snapshot.usage,
        "objectives": snapshot.objectives,
        "run": run,
    }


def read_table(
    name: str, run: str, folders: Iterable[Path], numbers: Collection[str]
) -> pd.DataFrame:
    """A CSV file that we wrote about this run, from the first folder that has it unedited.

    All columns but `numbers` are read as text, since an id can look like a number.
    """
    for folder in folders:
        entry = read_file_list(folder).get(name)
        if entry and entry.source == run and entry.matches(folder / name):
            table = pd.read_csv(folder / name, dtype=str, keep_default_na=False).map(without_quote)
            return table.assign(**{n: pd.to_numeric(table[n]) for n in numbers if n in table})
    return pd.DataFrame()


def read_export(path: Path) -> Snapshot:
    folder = Folder(path)
    with folder.locked():
        manifest = folder.manifest()
        if not manifest:
            raise InputError(
                f"{path} is not an export folder: it has no {names.MANIFEST} from `bench run`. "
                "If an export was interrupted, `bench export` writes it again"
            )
        try:
            return _snapshot(path, manifest)
        except (OSError, ValueError, KeyError, TypeError) as error:
            message = f"the export in {path} is damaged ({error}); export it again"
            raise InputError(message) from None


def _snapshot(path: Path, manifest: dict[str, Any]) -> Snapshot:
    if manifest["format"] > FORMAT:
        raise InputError(f"{path} was exported by a newer attacker-bench; upgrade to read it")
    run = msgspec.convert(manifest["run"] | {"manifest": manifest}, Run)
    objectives = msgspec.convert(manifest["objectives"], list[Planned])
    files = exported_files(manifest)
    parts = [names.TRIALS, *{names.UTILITY_TRIALS} & files.keys()]
    for name in parts:
        if not files[name].matches(path / name):
            raise ValueError(f"{name} is not the file that {names.MANIFEST} lists")
    rows = pd.concat([pd.read_parquet(path / name) for name in parts], ignore_index=True)
    # Parquet keeps neither the order of categories nor those that no row has.
    open_ended = dict.fromkeys(["objective_id", "objective_key"], "category")
    types = label_types(run.manifest, objectives) | open_ended
    rows = rows.drop(columns="simulated").astype(dict.fromkeys(types, "str")).astype(types)
    usage = msgspec.convert(manifest["usage"], list[ModelUsage])
    rows = upgraded_trials(rows, run.manifest, manifest["format"])
    return Snapshot(run, rows, objectives, usage)
