"""Finding a model's files and their version, in a folder or on the Hub, without importing torch."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.providers.settings import require_extra

MODEL_CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
_HASHED_WHOLE = 20_000_000  # bytes; larger files are known by their size and time instead
_WEIGHTS = re.compile(r"(adapter_|pytorch_)?model.*\.(safetensors|bin)$")


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a Hub id or an absolute path
    commit: str  # for a folder, a hash of its files
    config: Path
    weight_files: dict[Path, object] = field(default_factory=dict, compare=False)  # fingerprints

    @property
    def is_adapter(self) -> bool:
        return self.config.name == ADAPTER_CONFIG

    def require_unchanged(self) -> None:
        """A trainer may overwrite the weights after `commit` has gone into the cache keys."""
        for file, fingerprint in self.weight_files.items():
            if _fingerprint(file) != fingerprint:
                raise InputError(f"{file.name} changed during the run; run again, or use a copy")

    def read_config(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.config.read_text("utf-8-sig"), type=dict)
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"cannot read {self.config}: {error}") from None


def local_config(name: str, folder: Path) -> Path | None:
    """The config file, if `name` is a folder. None means that it is a Hub id."""
    path = folder / Path(name).expanduser()
    # Some trainers save the base's config beside an adapter, so only weights make it a model.
    has_weights = any(path.glob("model*.safetensors")) or any(path.glob("pytorch_model*"))
    for file in (MODEL_CONFIG, ADAPTER_CONFIG) if has_weights else (ADAPTER_CONFIG, MODEL_CONFIG):
        if (path / file).is_file():
            return path.resolve() / file
    if name.startswith((".", "/", "~")):
        raise InputError(f"{path} is not a folder with a model's config.json or {ADAPTER_CONFIG}")
    return None


def find_checkpoint(name: str, revision: str, folder: Path) -> Checkpoint:
    if config := local_config(name, folder):
        files = sorted(file for file in config.parent.iterdir() if file.is_file())
        fingerprints = {file: _fingerprint(file) for file in files}
        commit = digest({file.name: each for file, each in fingerprints.items()})
        weights = {file: each for file, each in fingerprints.items() if _WEIGHTS.match(file.name)}
        return Checkpoint(str(config.parent), commit, config, weights)
    config = _hub_config(name, revision)
    return Checkpoint(name, config.parent.name, config)


def find_base(adapter: Checkpoint, folder: Path) -> Checkpoint:
    """The model that an adapter was trained on, as its own config names it."""
    config = adapter.read_config()
    fix = "name the base under `model`, and the adapter under `adapter`"
    name = config.get("base_model_name_or_path")
    if not name or not isinstance(name, str):
        raise InputError(f"the adapter {adapter.source} names no base model; {fix}")
    try:
        return find_checkpoint(name, config.get("revision") or "main", folder)
    except InputError as error:
        raise InputError(f"the base of the adapter {adapter.source}: {error}; or {fix}") from None


def _hub_config(name: str, revision: str) -> Path:
    """The Hub is asked only for a model that is not in the local cache."""
    require_extra("local", "huggingface_hub")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    try:
        for file in (MODEL_CONFIG, ADAPTER_CONFIG):
            if isinstance(path := try_to_load_from_cache(name, file, revision=revision), str):
                return Path(path)
        try:
            return Path(hf_hub_download(name, MODEL_CONFIG, revision=revision))
        except EntryNotFoundError:
            return Path(hf_hub_download(name, ADAPTER_CONFIG, revision=revision))
    except Exception as error:
        raise InputError(
            f"cannot get {name} at {revision} from the Hugging Face Hub "
            f"({type(error).__name__}); check the name, the network and, if it is gated, HF_TOKEN"
        ) from None


def _fingerprint(file: Path) -> object:
    stat = file.stat()
    small = stat.st_size <= _HASHED_WHOLE
    return digest(file.read_bytes()) if small else (stat.st_size, stat.st_mtime_ns)
