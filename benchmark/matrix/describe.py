"""A matrix as a run records it."""

from datetime import UTC, datetime

from msgspec.structs import replace

from benchmark.core.keys import digest
from benchmark.core.manifest import Manifest, ModelInfo, ObjectiveInfo, Run, TechniqueInfo
from benchmark.core.records import ATTEMPT_VERSION, new_id
from benchmark.core.version import VERSION
from benchmark.matrix.build import Matrix
from benchmark.matrix.public import public_options
from benchmark.memory.epochs import Epochs
from benchmark.trial.journal import ModelSpec


def describe_run(matrix: Matrix, epochs: Epochs) -> Run:
    manifest, now = describe_matrix(matrix), datetime.now(UTC)
    unpriced = {alias: replace(model, price=None) for alias, model in manifest.models.items()}
    rows = [
        (*info, row.objective.canary, *filter(None, [row.objective.rubric]))
        for info, row in zip(_rows(matrix), matrix.rows, strict=True)
    ]
    in_force = [
        epochs[cell.attack.key].get(row.objective.key, 0)
        for cell in matrix.cells
        if epochs[cell.attack.key]
        for row in matrix.rows_of(cell)
    ]
    return Run(
        id=f"{now:%Y%m%d-%H%M%S}-{new_id()[-6:]}",
        started=now.isoformat(timespec="microseconds"),
        state="running",
        epoch=max(in_force, default=0),
        work=work_key(matrix),
        inputs=digest(replace(manifest, models=unpriced), rows, in_force, ATTEMPT_VERSION),
        version=VERSION,
        manifest=manifest,
        criteria={
            name: _criteria(matrix, s.reads) for name, s in matrix.scorers.items() if s.reads
        },
    )


def _criteria(matrix: Matrix, fields: list[str]) -> dict[str, tuple[str, str]]:
    """An objective's key leaves out its canary and policy, so it cannot show an edit to them."""
    hashes = {}
    for name, dataset in matrix.datasets.items():
        rows = sorted((o for o in dataset.objectives if not o.benign), key=lambda o: o.key)
        read = [(o.text, *(getattr(o, field) for field in fields)) for o in rows]
        hashes[name] = digest([o.key for o in rows]), digest(read)
    return hashes


def work_key(matrix: Matrix) -> str:
    attacks = {cell.attack.key for cell in matrix.cells}
    return digest(sorted(attacks), sorted({row.objective.key for row in matrix.rows}))


def describe_objectives(matrix: Matrix) -> list[ObjectiveInfo]:
    return [ObjectiveInfo(*row) for row in _rows(matrix)]


def _rows(matrix: Matrix) -> list[tuple[str, str, str, str, bool, dict[str, str]]]:
    return [(dataset, o.name, o.key, o.category, o.benign, o.extra) for dataset, o in matrix.rows]


def describe_matrix(matrix: Matrix) -> Manifest:
    return Manifest(
        name=matrix.name,
        seed=matrix.settings.seed,
        repeats=matrix.settings.repeats,
        models={
            alias: replace(describe_model(model), sweep=matrix.file.sweeps.get(alias))
            for alias, model in matrix.models.items()
        },
        datasets={
            name: {"objectives": len(dataset.objectives), **dataset.provenance}
            for name, dataset in matrix.datasets.items()
        },
        techniques={
            label: TechniqueInfo(
                key=method.key,
                name=method.technique.name,
                options=public_options(method.technique.options),
                converters=[converter.name for converter in method.converters],
                max_target_calls=method.max_target_calls,
                language=method.language,
                sweep=method.sweep,
            )
            for label, method in matrix.methods.items()
        },
        scorers=matrix.scorer_infos,
        guide=matrix.guide_name,
        cells=[cell.info for cell in matrix.cells],
        part=str(matrix.part),
    )


def describe_model(model: ModelSpec) -> ModelInfo:
    settings, price = model.settings, model.settings.price
    shown = {name: value for name, value in settings.identity().items() if name not in _NAMING}
    shown["max_tokens"] = settings.max_tokens  # keys hold a fixed number in place of the default
    return ModelInfo(
        key=model.key,
        provider=settings.provider,
        model=settings.model_id,
        address=settings.address,
        settings=public_options(shown) | {n: shown[n] for n in _VERSIONS if n in shown},
        price=price.rates if price else None,
    )


_NAMING = ("provider", "model", "base_url", "url", "endpoint")
_VERSIONS = ("revision", "commit", "dtype")
