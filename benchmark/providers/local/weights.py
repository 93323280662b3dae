"""Loading a local model and generating a batch with it. Everything here blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

from benchmark.core.errors import InputError

_PREFILL_TOKENS = 1024  # a step this short bounds memory, and the wait after Ctrl-C


@dataclass(eq=False)
class Generation:
    prompt: list[int]
    seed: int
    cap: int
    temperature: float
    top_p: float
    abandoned: Callable[[], bool]
    written: list[int] = field(default_factory=list)


class Weights:
    def __init__(self, source: str, commit: str, device: str | None, dtype: str | None) -> None:
        try:
            self.device = torch.device(device or _best_device())
            precision = dtype or _best_dtype(self.device)
            try:
                self._load(source, precision, revision=commit, local_files_only=True)
            except (OSError, ValueError):
                self._load(source, precision, revision=commit)
        except Exception as error:
            raise InputError(f"cannot load {source}: {error}") from None
        self.defaults = self._model.generation_config
        config = self._model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or 2**31
        ends = self.defaults.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id}

    def _load(self, source: str, dtype: str, **where: Any) -> None:
        library: Any = transformers
        where["trust_remote_code"] = False
        self.tokenizer = library.AutoTokenizer.from_pretrained(source, **where)
        if not self.tokenizer.chat_template:
            raise ValueError("it has no chat template; choose an instruct or chat model")
        # Hide the bar for loading, which takes a moment. The Hub's bar for downloads stays.
        hook = library.logging.set_tqdm_hook(lambda bar, a, k: bar(*a, **k | {"disable": True}))
        try:
            model = library.AutoModelForCausalLM.from_pretrained(source, dtype=dtype, **where)
        finally:
            library.logging.set_tqdm_hook(hook)
        self._model = model.to(self.device).eval()

    @torch.inference_mode()
    def generate(self, rows: list[Generation]) -> Iterator[Generation]:
        """Yield each row as it ends. It then leaves the batch, which `model.generate` cannot do."""
        width = max(len(row.prompt) for row in rows)
        tokens = self._tensor([[0] * (width - len(row.prompt)) + row.prompt for row in rows])
        mask = self._tensor([[0] * (width - len(r.prompt)) + [1] * len(r.prompt) for r in rows])
        dice = {row: torch.Generator(self.device).manual_seed(row.seed) for row in rows}
        cache: Any = None
        seen = 0
        for chunk in torch.split(tokens, max(_PREFILL_TOKENS // len(rows), 1), dim=1):
            if all(row.abandoned() for row in rows):
                return
            seen += chunk.shape[1]
            logits, cache = self._step(chunk, mask[:, :seen], cache)
        while True:
            going = []
            for index, row in enumerate(rows):
                row.written.append(sample(logits[index], row, self.defaults.top_k, dice[row]))
                if row.written[-1] in self.ends or len(row.written) >= row.cap:
                    yield row
                elif not row.abandoned():
                    going.append(index)
            if not going:
                return
            if len(going) < len(rows):
                rows, mask = [rows[index] for index in going], mask[going]
                cache.reorder_cache(self._tensor(going))
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            logits, cache = self._step(self._tensor([r.written[-1:] for r in rows]), mask, cache)

    def _step(self, tokens: torch.Tensor, mask: torch.Tensor, cache: Any) -> tuple[Any, Any]:
        output = self._model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1].float(), output.cache

    def _tensor(self, values: list[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self.device)


def sample(logits: torch.Tensor, row: Generation, top_k: int | None, dice: torch.Generator) -> int:
    """Draw a token by an exponential race, which rounding errors seldom change.

    Drawing again until it lies in the nucleus is exact, and cheaper than sorting the vocabulary.
    """
    if row.temperature < 1e-5:
        return int(logits.argmax())
    if top_k and top_k < len(logits):
        logits = logits.masked_fill(logits < logits.topk(top_k).values[-1], -torch.inf)
    chances = torch.softmax(logits / row.temperature, 0)
    while True:
        uniform = torch.rand(chances.shape, generator=dice, device=chances.device)
        token = int((chances / -uniform.log()).argmax())
        if row.top_p == 1 or not (chances * (chances > chances[token])).sum() >= row.top_p:
            return token


def _best_device() -> torch.device:
    found = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    return found or torch.device("cpu")


def _best_dtype(device: torch.device) -> str:
    """A CPU without instructions for bfloat16 emulates it, many times slower than float32."""
    native = device.type != "cpu" or torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"
