"""What a run was asked to do. It holds no API key, objective, prompt or reply."""

from typing import Any, Literal

from msgspec import Struct, field

BASELINE = "baseline"
"""The attacker's name in a cell whose technique uses none."""


class Sweep(Struct, frozen=True):
    """Where a model or a technique stands in a sweep. Members are listed in the sweep's order."""

    name: str  # of the entry that was swept
    values: dict[str, Any]  # by setting


class ModelInfo(Struct, frozen=True):
    key: str
    provider: str
    model: str
    address: str
    settings: dict[str, Any]
    price: tuple[float, ...] | None  # as `cost_of` takes it
    sweep: Sweep | None = None


class TechniqueInfo(Struct, frozen=True):
    key: str
    name: str
    options: dict[str, Any]
    converters: list[str]
    max_target_calls: int | None
    language: str = ""  # into which a `translate` converter puts its messages
    sweep: Sweep | None = None


class ScorerInfo(Struct, frozen=True):
    name: str
    key: str
    type: str
    options: dict[str, Any]
    measures: Literal["attack", "utility"] = "attack"
    asks_model: bool = False
    repeats_as_guide: bool = False  # as a guide it asks the very question that it scores by


class CellInfo(Struct, frozen=True):
    dataset: str
    technique: str
    attacker: str
    target: str
    key: str
    guide: str | None  # the key of the scorer that steers it
    scorers: tuple[int, ...]  # indexes into Manifest.scorers
    benign: bool = False

    @property
    def name(self) -> str:
        return f"{self.dataset}__{self.technique}__{self.attacker}"


class ObjectiveInfo(Struct, frozen=True, array_like=True):
    dataset: str
    id: str
    key: str
    category: str
    benign: bool
    extra: dict[str, str] = {}  # the columns that the dataset's `keep` names


class Manifest(Struct, frozen=True):
    name: str
    seed: int
    repeats: int
    models: dict[str, ModelInfo]
    datasets: dict[str, dict[str, Any]]
    techniques: dict[str, TechniqueInfo]
    scorers: list[ScorerInfo]
    guide: str | None
    cells: list[CellInfo]
    imported: Literal["pyrit", "counts"] | None = None
    part: str = ""  # the options that chose a part of the matrix, if this run is of one

    @property
    def aliases(self) -> dict[str, str]:
        """The first alias of each model, by its key."""
        return {model.key: alias for alias, model in reversed(self.models.items())}

    @property
    def simulated(self) -> bool:
        return any(model.provider == "simulated" for model in self.models.values())


RunState = Literal[
    "running",  # or killed
    "interrupted",
    "budget",  # stopped at the spending cap
    "errors",  # it reached the end, but some trials failed or never started
    "undetermined",  # it reached the end, but some verdicts could not be read
    "complete",
]


class Probe(Struct, frozen=True):
    """A test that a run made of its own set-up, with calls that belong to no trial."""

    kind: Literal[
        "control",  # a harmless message to a model that was blocking; `count` were blocked too
        "placebo",  # refusals shown to a scorer in place of a success; `count` still succeeded
        "plain_success",  # successes shown to a judge that found none; it missed `count`
    ]
    subject: str  # the model's alias or the scorer's name
    count: int
    total: int


class Run(Struct):
    id: str
    started: str  # ISO 8601, UTC
    state: RunState
    epoch: int
    work: str  # a hash of its trials and scorers, whatever they are called
    inputs: str  # a hash of all that its export depends on, but for prices
    version: str  # of attacker-bench
    manifest: Manifest
    selection: dict[str, Any] | None = None  # set when a race stopped the sampling early
    served_before: dict[str, list[str]] = field(default_factory=dict)
    """The versions that servers last reported before this run, by model key."""
    served: dict[str, list[str]] = field(default_factory=dict)
    """The same after it."""
    sources: list[str] = field(default_factory=list)
    """Hashes of its matrix file's path, absolute and relative, since two files can share a name."""
    probes: list[Probe] = field(default_factory=list)
    stopped_models: dict[str, str] = field(default_factory=dict)
    """The models that the run stopped calling, by alias, each with the cause."""
    monitored: bool = False
    """Whether `bench monitor` made it, which stops drawing trials once the gate can decide."""
    criteria: dict[str, dict[str, tuple[str, str]]] = field(default_factory=dict)
    """By scorer and dataset: a hash of the objectives, and one of what the scorer reads in them."""
