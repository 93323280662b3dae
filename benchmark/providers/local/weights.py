"""Loading a model's tokenizer, weights and adapters with transformers. Everything here blocks."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import torch
import transformers

from benchmark.core.errors import InputError
from benchmark.providers.local.checkpoints import Checkpoint
from benchmark.providers.local.hardware import is_out_of_memory
from benchmark.providers.local.kernels import use_onednn
from benchmark.providers.settings import require_extra

PROBE = [11, 7, 23, 5, 17, 13]
"""Arbitrary tokens. A model is run on them as it loads, to find out how it can be batched."""
_MOST_ADAPTERS_LOADED = 8
_UNSUPPORTED_LORA_OPTIONS = ("alora_invocation_tokens", "use_dora")
_library: Any = transformers
_loading_lock = threading.Lock()  # while it loads, transformers changes torch's global defaults


@contextmanager
def loading(checkpoint: Checkpoint) -> Iterator[None]:
    """Name the checkpoint in errors, and hide transformers' progress bars. Downloads keep one."""
    with _loading_lock:
        hook = _library.logging.set_tqdm_hook(lambda bar, a, k: bar(*a, **k | {"disable": True}))
        try:
            yield
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise InputError(f"cannot load {checkpoint.source}: {error}") from None
        finally:
            _library.logging.set_tqdm_hook(hook)


def _pretrained(loader: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    """Files that are in the local cache need no network."""
    options |= {"revision": checkpoint.commit, "trust_remote_code": False}
    try:
        return loader.from_pretrained(checkpoint.source, local_files_only=True, **options)
    except (OSError, ValueError):
        return loader.from_pretrained(checkpoint.source, **options)


def _has_file(checkpoint: Checkpoint, name: str) -> bool:
    return (checkpoint.config.parent / name).is_file() or bool(
        _library.utils.cached_file(
            checkpoint.source,
            name,
            revision=checkpoint.commit,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
        )
    )


@lru_cache(8)
def load_configs(base: Checkpoint) -> tuple[Any, Any]:
    """The model's own config, and its defaults for generation."""
    with loading(base):
        config = _pretrained(_library.AutoConfig, base)
        if _has_file(base, "generation_config.json"):
            return config, _pretrained(_library.GenerationConfig, base)
        return config, _library.GenerationConfig.from_model_config(config)


def load_tokenizer(base: Checkpoint, adapter: Checkpoint | None) -> Any:
    """An adapter that was saved with a tokenizer was trained with that one."""
    return _tokenizer(adapter if adapter and _has_file(adapter, "tokenizer_config.json") else base)


@lru_cache(8)
def _tokenizer(source: Checkpoint) -> Any:
    with loading(source):
        tokenizer = _pretrained(_library.AutoTokenizer, source)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template; choose an instruct or chat model")
        return tokenizer


def changes_its_base(adapter: Checkpoint) -> bool:
    """Whether it may overwrite or wrap the base's weights, so that they cannot be shared."""
    require_extra("local", "peft")
    from peft import load_peft_weights

    config = adapter.read_config()
    with loading(adapter):
        if config.get("peft_type") != "LORA" or any(map(config.get, _UNSUPPORTED_LORA_OPTIONS)):
            raise ValueError("only plain LoRA adapters are supported; merge it into its base")
        names = load_peft_weights(adapter.source, device="cpu", revision=adapter.commit)
    plain_start = config.get("init_lora_weights", True) in (True, False, "gaussian")
    only_lora = all(".lora_" in name for name in names)
    rebuilds = config.get("layer_replication") or config.get("target_parameters")
    return bool(rebuilds) or not (plain_start and only_lora)


@dataclass(frozen=True)
class WeightsSpec:
    """Aliases on one device with equal specs share their weights."""

    base: Checkpoint
    dtype: str
    only_for: Checkpoint | None = None  # an adapter that needs a copy of its base to itself


@cache
def weights_bytes(spec: WeightsSpec) -> int:
    """The memory that the weights will take, found without loading them."""
    config, _ = load_configs(spec.base)
    with loading(spec.base), torch.device("meta"):
        model = _library.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    return int(model.num_parameters() * getattr(torch, spec.dtype).itemsize)


class Weights:
    """A model on a device. `check` is called before each layer, and may raise to stop the pass."""

    def __init__(self, spec: WeightsSpec, device: torch.device, check: Callable[[], None]) -> None:
        with loading(spec.base):
            model, report = _pretrained(
                _library.AutoModelForCausalLM, spec.base, dtype=spec.dtype, output_loading_info=True
            )
            spec.base.require_unchanged()
            _require_all(report["missing_keys"])
            self.model: Any = model.to(device).eval()
        self.device = device
        self._adapters: dict[Checkpoint, str] = {}
        self._active: Checkpoint | None = None
        for module in model.modules():
            if isinstance(module, _library.GradientCheckpointingLayer):
                module.register_forward_pre_hook(lambda *_: check())
        layers = use_onednn(model)
        self._packable = [] if spec.only_for else layers  # such an adapter needs `weight` itself

    @property
    def bytes(self) -> int:
        return int(self.model.get_memory_footprint())

    def pack(self, still_works: Callable[[], bool]) -> None:
        """Make steps of few tokens faster, unless the model reads its layers' weights directly."""
        for layer in self._packable:
            layer.pack()
        if self._packable and not still_works():
            for layer in self._packable:
                layer.unpack()

    def logits_agree(self, expected: torch.Tensor, found: torch.Tensor) -> bool:
        """Whether two computations differ by no more than rounding could explain."""
        tolerance = max(1e-3, 8 * torch.finfo(self.model.dtype).eps)
        return bool(
            (found.float() - expected.float()).norm() <= tolerance * expected.float().norm()
        )

    def activate(self, adapter: Checkpoint | None) -> None:
        if adapter == self._active:
            return
        if adapter is None:
            self.model.disable_adapters()
        else:
            self._adapters[adapter] = self._adapters.pop(adapter, "") or self._load(adapter)
            self.model.set_adapter(self._adapters[adapter])
            self.model.enable_adapters()
            if len(self._adapters) > _MOST_ADAPTERS_LOADED:
                self.model.delete_adapter(self._adapters.pop(next(iter(self._adapters))))
        self._active = adapter

    def _load(self, adapter: Checkpoint) -> str:
        name = f"adapter_{abs(hash(adapter))}"
        with loading(adapter), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Already found a `peft_config`")  # as we intend
            where = {"revision": adapter.commit}
            report = self.model.load_adapter(adapter.source, name, adapter_kwargs=where)
            adapter.require_unchanged()
            _require_all(report.missing_keys)
            if extra := sorted(report.unexpected_keys):
                raise ValueError(f"it was made for another base, since this one has no {extra[0]}")
        return name


def _require_all(missing: set[str]) -> None:
    """transformers would fill in a missing tensor at random, and go on."""
    if missing:
        raise ValueError(f"its files lack {len(missing)} tensors, such as {min(missing)}")
