"""A Hugging Face chat model in this process. Only `connect` imports torch."""

import os
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from benchmark.core.errors import InputError
from benchmark.core.model import Capability, Model
from benchmark.providers.http.credentials import Redactor
from benchmark.providers.local.checkpoints import (
    Checkpoint,
    find_base,
    find_checkpoint,
    local_config,
)
from benchmark.providers.sanitize import sanitized
from benchmark.providers.settings import (
    CHAT,
    Connections,
    ModelSettings,
    Positive,
    folder_of,
    require_extra,
)
from benchmark.providers.threads import in_thread

_TOOL_CALL_READER = 2
"""In the key of a model with tools. Raise it when the same output would be read differently."""


class HuggingFaceSettings(ModelSettings):
    """A Hugging Face chat model, LoRA adapter or folder, run in this process with transformers."""

    TRANSPORT = ModelSettings.TRANSPORT | {
        "revision",
        "device",
        "batch_size",
        "max_memory",
        "prefix_cache",
    }

    model: str = Field(min_length=1, description="A Hub id, or a folder relative to the matrix.")
    revision: str = Field("main", description="A branch, tag or commit on the Hub.")
    adapter: str | None = Field(
        None, min_length=1, description="A LoRA adapter for `model`: a Hub id or a folder."
    )
    max_tokens: Positive = Field(4096, description="The cap on output, reasoning included.")
    tools: bool = Field(False, description="The chat template takes tools.")
    device: str | None = Field(None, description="Such as cpu or cuda:1. A GPU if there is one.")
    dtype: Literal["float32", "bfloat16", "float16"] | None = Field(
        None, description="bfloat16 where the hardware has it, else float32."
    )
    batch_size: Positive = Field(32, description="Calls that are generated together.")
    max_memory: float | None = Field(
        None, gt=0, description="Gigabytes for all models on this device. By default, what is free."
    )
    prefix_cache: bool = Field(True, description="Compute a prefix once for all that share it.")

    _folder: Path = Path()

    @model_validator(mode="after")
    def _check_folders(self, info: ValidationInfo) -> Self:
        self._folder = folder_of(info)
        for field, name in (("model", self.model), ("adapter", self.adapter)):
            try:
                if name:
                    local_config(name, self._folder)
            except InputError as error:
                raise InputError(str(error), (field,)) from None
        return self

    @cached_property
    def checkpoints(self) -> tuple[Checkpoint, Checkpoint | None]:
        """The base model, and the adapter if there is one."""
        base, adapter = find_checkpoint(self.model, self.revision, self._folder), None
        if self.adapter:
            adapter = find_checkpoint(self.adapter, "main", self._folder)
            if not adapter.is_adapter:
                raise InputError(f"{self.adapter} is a whole model, not an adapter", ("adapter",))
        elif base.is_adapter:
            base, adapter = find_base(base, self._folder), base
        if base.is_adapter:
            raise InputError(f"{base.source} is an adapter, so it cannot be the base of another")
        return base, adapter

    @property
    def commit(self) -> str:
        """The version of the weights, or of the adapter if there is one."""
        base, adapter = self.checkpoints
        return (adapter or base).commit

    @property
    def base_model(self) -> str:
        """The Hub id or folder of the weights, which aliases and adapters of one base share."""
        return self.checkpoints[0].source

    def identity(self) -> dict[str, Any]:
        base, adapter = self.checkpoints
        identity = super().identity() | {"commit": self.commit}
        if adapter:
            identity["base_commit"] = base.commit
        if self.tools:
            identity["tool_call_reader"] = _TOOL_CALL_READER
        return identity

    @property
    def model_id(self) -> str:
        return f"{self.model}+{self.adapter}" if self.adapter else self.model

    @property
    def address(self) -> str:
        return "local"

    @property
    def in_process(self) -> bool:
        return True

    @property
    def capabilities(self) -> frozenset[Capability]:
        return CHAT | {"tools"} if self.tools else CHAT

    def check_ready(self) -> None:
        require_extra("local", "torch", "transformers")
        if self.structured:
            require_extra("local", "llguidance")

    async def connect(self, connections: Connections) -> Model:
        self.check_ready()
        # Read once, as torch loads. Threads that spin crawl when another process wants a core.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        # The import takes seconds, in which Ctrl-C must still work.
        await in_thread(lambda: import_module("benchmark.providers.local.model"))
        from benchmark.providers.local.model import connect

        # No timeout: a call mostly waits for its turn, and asking again would only add work.
        return sanitized(await connect(self, connections), None, Redactor())
