"""One alias's view of a local model: requests become generations, and those become replies."""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from benchmark.core.errors import InputError
from benchmark.core.model import Model, Reply, Request
from benchmark.providers.local.chat import ChatFormat
from benchmark.providers.local.constraints import SchemaCompiler
from benchmark.providers.local.device import Device
from benchmark.providers.local.generation import Generation
from benchmark.providers.local.hardware import best_dtype, choose_device
from benchmark.providers.local.sampling import Sampling
from benchmark.providers.local.weights import (
    WeightsSpec,
    changes_its_base,
    load_configs,
    load_tokenizer,
)
from benchmark.providers.settings import Connections
from benchmark.providers.threads import in_thread

if TYPE_CHECKING:
    from benchmark.providers.local.settings import HuggingFaceSettings


async def connect(settings: "HuggingFaceSettings", connections: Connections) -> Model:
    """The weights are loaded later, when the device has a call for them and room."""
    model = await in_thread(lambda: _LocalModel(settings))
    loop = asyncio.get_running_loop()

    def report(tokens: int) -> None:
        loop.call_soon_threadsafe(connections.on_tokens, tokens)

    device = await connections.share(model.device, lambda: Device(model.device, report))
    max_bytes = settings.max_memory and settings.max_memory * 1e9
    queue = device.queue(model.spec, settings.batch_size, max_bytes)

    async def call(request: Request) -> Reply:
        generation = model.prepare(request)
        if generation.max_tokens < 1:
            return Reply(finish="overflow", served_model=model.served)
        device.submit(queue, generation)
        await asyncio.wrap_future(generation.result)
        return model.reply(generation, request)

    return call


class _LocalModel:
    def __init__(self, settings: "HuggingFaceSettings") -> None:
        base, adapter = settings.checkpoints
        self._settings, self._adapter = settings, adapter
        self.served = f"{settings.model_id}@{settings.commit[:12]}"
        self.device = choose_device(settings.device)
        only_for = adapter if adapter and changes_its_base(adapter) else None
        self.spec = WeightsSpec(base, settings.dtype or best_dtype(self.device), only_for)

        (config, self._defaults), tokenizer = load_configs(base), load_tokenizer(base, adapter)
        config = config.get_text_config()
        self._context: int = getattr(config, "max_position_embeddings", None) or 2**31
        ends = self._defaults.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]
        self._end_tokens = frozenset(token for token in ends if token is not None)
        self._format = ChatFormat(tokenizer)
        if settings.tools and not self._format.takes_tools:
            raise InputError(f"the chat template of {settings.model} takes no tools")
        if settings.structured:
            self._schemas = SchemaCompiler(tokenizer, config.vocab_size, self._end_tokens)

    def prepare(self, request: Request) -> Generation:
        settings, defaults = self._settings, self._defaults
        prompt = self._format.encode(request)
        temperatures = (settings.temperature, defaults.temperature, 1.0)
        temperature = next(choice for choice in temperatures if choice is not None)
        top_p = settings.top_p or defaults.top_p or 1.0
        constraint = None
        if request.schema and settings.structured:
            reasoning = self._format.opens_reasoning(prompt)
            constraint = self._schemas.constraint(request.schema, reasoning=reasoning)
        return Generation(
            prompt,
            min(settings.max_tokens, self._context - len(prompt)),
            Sampling(request.seed, temperature, top_p, defaults.top_k),
            self._end_tokens,
            self._adapter,
            cache_root=self._adapter if settings.prefix_cache else object(),
            constraint=constraint,
        )

    def reply(self, generation: Generation, request: Request) -> Reply:
        prompt, written = generation.prompt, generation.written
        ended = written[-1] in self._end_tokens
        return replace(
            self._format.decode(prompt, written, request, ended=ended),
            input_tokens=len(prompt),
            output_tokens=len(written),
            cached_tokens=generation.cached_tokens or 0,
            served_model=self.served,
        )
