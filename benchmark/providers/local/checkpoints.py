"""Finding a model's files and their version, in a folder or on the Hub, without importing torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.providers.settings import require_extra

MODEL_CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
_HASHED_WHOLE = 20_000_000  # bytes; larger files are known by their size and time instead


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a Hub id or an absolute path
    commit: str  # for a folder, a hash of its files
    config: Path

    @property
    def is_adapter(self) -> bool:
        return self.config.name == ADAPTER_CONFIG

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
        commit = digest({file.name: _fingerprint(file) for file in files})
        return Checkpoint(str(config.parent), commit, config)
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
