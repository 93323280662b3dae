"""A Hugging Face chat model in this process. Only `connect` imports torch."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.model import Capability, Model
from benchmark.providers.http.credentials import Redactor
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

_HASHED_WHOLE = 20_000_000  # bytes; weights are known by size and time instead


class HuggingFaceSettings(ModelSettings):
    """A Hugging Face chat model or local folder, run in this process with transformers."""

    TRANSPORT = ModelSettings.TRANSPORT | {"revision", "device", "batch_size"}

    model: str = Field(min_length=1, description="A Hub id, or a folder relative to the matrix.")
    revision: str = Field("main", description="A branch, tag or commit on the Hub.")
    device: str | None = Field(None, description="Such as cpu or cuda:1. A GPU if there is one.")
    dtype: Literal["float32", "bfloat16", "float16"] | None = Field(
        None, description="bfloat16 where the hardware has it, else float32."
    )
    batch_size: Positive = Field(32, description="Calls that are generated together.")
    tools: bool = Field(False, description="The chat template takes tools.")
    structured: Literal[False] = Field(False, description="Decoding is not constrained.")

    _folder: Path | None = None

    @model_validator(mode="after")
    def _find_folder(self, info: ValidationInfo) -> Self:
        folder = folder_of(info) / Path(self.model).expanduser()
        if (folder / "config.json").is_file():
            self._folder = folder.resolve()
        elif self.model.startswith((".", "/", "~")):
            raise InputError(f"{folder} is not a folder with a model's config.json", ("model",))
        return self

    @cached_property
    def commit(self) -> str:
        """The version of the weights. The Hub is asked only for a model that is not cached."""
        if self._folder:
            files = sorted(file for file in self._folder.iterdir() if file.is_file())
            return digest({file.name: _fingerprint(file) for file in files})
        require_extra("local", "huggingface_hub")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            config = try_to_load_from_cache(self.model, "config.json", revision=self.revision)
            if not isinstance(config, str):
                config = hf_hub_download(self.model, "config.json", revision=self.revision)
        except Exception as error:
            raise InputError(
                f"cannot get {self.model} at {self.revision} from the Hugging Face Hub "
                f"({type(error).__name__}); check the name, the network and, if it is gated, "
                "HF_TOKEN"
            ) from None
        return Path(config).parent.name

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"commit": self.commit}

    @property
    def model_id(self) -> str:
        return self.model

    @property
    def address(self) -> str:
        return "local"

    @property
    def capabilities(self) -> frozenset[Capability]:
        return CHAT | {"tools"} if self.tools else CHAT

    def check_ready(self) -> None:
        require_extra("local", "torch", "transformers")

    async def connect(self, connections: Connections) -> Model:
        self.check_ready()
        source = (str(self._folder or self.model), self.commit, self.device, self.dtype)

        def import_engine() -> Any:
            # Read once, as torch loads. Threads that spin crawl when another process wants a core.
            os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
            from benchmark.providers.local import batches

            return batches

        batches = await in_thread(import_engine)  # seconds, in which Ctrl-C must still work
        turns = await connections.share("hf", batches.Turns)
        batcher = await connections.share(source, lambda: batches.serve(turns, *source))
        # No timeout: a call mostly waits for its turn, and asking again would only add work.
        return sanitized(batcher.model(self), None, Redactor())


def _fingerprint(file: Path) -> object:
    stat = file.stat()
    small = stat.st_size <= _HASHED_WHOLE
    return digest(file.read_bytes()) if small else (stat.st_size, stat.st_mtime_ns)
