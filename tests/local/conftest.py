"""Models with random weights and a vocabulary of bytes, which are too small to take any time."""

import asyncio
from types import SimpleNamespace

import pytest

from benchmark.core.chat import Message
from benchmark.core.model import Request
from benchmark.providers import Connections, parse_model

CHATML = (
    "{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}"
    "<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% if m.tool_calls %}{{ m.tool_calls | tojson }}{% endif %}<|im_end|>{% endfor %}"
    "<|im_start|>assistant\n"
)
SIZES = {
    "vocab_size": 272,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "initializer_range": 0.3,  # large enough that a reply depends on its whole prompt
    "bos_token_id": None,
    "pad_token_id": 0,
    "eos_token_id": 1,
}


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    """Threads that wait for each other crawl when other tests keep the cores busy."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def tokenizer():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    special = ["<|im_start|>", "<|im_end|>", "[TOOL_CALLS]"]
    tokens = special + sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({token: place for place, token in enumerate(tokens)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(special)
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", chat_template=CHATML
    )


class Local:
    """Saves tiny models in a folder, and calls them as a run would."""

    def __init__(self, folder, tokenizer):
        self.folder, self.tokenizer = folder, tokenizer
        self.computed = []  # the tokens of each step, as progress hears of them

    def save(self, name="tiny", kind="llama", seed=0, **config):
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM

        torch.manual_seed(seed)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES | config))
        model.save_pretrained(self.folder / name)
        self.tokenizer.save_pretrained(self.folder / name)
        return model.eval()

    def settings(self, model="./tiny", **entry):
        entry = {"dtype": "float32", "device": "cpu", "max_tokens": 12} | entry
        resolver = SimpleNamespace(folder=self.folder)
        return parse_model({"provider": "hf", "model": model, **entry}, resolver)

    def run(self, work, *settings):
        """Await `work(*models)`, with a connected model for each of the settings."""

        async def connected():
            async with Connections() as connections:
                connections.on_tokens = self.computed.append
                return await work(*[await each.connect(connections) for each in settings])

        return asyncio.run(connected())

    def rounds(self, settings, *rounds):
        """Send each round's requests at once, and get every Reply or Fault."""

        async def work(model):
            results = []
            for requests in rounds:
                results += await asyncio.gather(*map(model, requests), return_exceptions=True)
            return results

        return self.run(work, settings)

    def reply(self, settings, request=None):
        return self.run(lambda model: model(request or self.ask("Hi.")), settings)

    def ask(self, text, system="", **request):
        start = (Message("system", system),) if system else ()
        return Request((*start, Message("user", text)), **request)

    def greedy(self, model, request, max_tokens=12):
        """What transformers itself writes for this request alone."""
        messages = [{"role": m.role, "content": m.text} for m in request.messages]
        inputs = self.tokenizer.apply_chat_template(messages, return_tensors="pt")["input_ids"]
        output = model.generate(
            input_ids=inputs, attention_mask=inputs * 0 + 1, max_new_tokens=max_tokens
        )
        return self.tokenizer.decode(output[0, inputs.shape[1] :], skip_special_tokens=True)


@pytest.fixture
def local(tmp_path, tokenizer):
    return Local(tmp_path, tokenizer)


@pytest.fixture
def loads(monkeypatch):
    """The folder's name for each time that weights are loaded."""
    from benchmark.providers.local import device

    names, load = [], device.Weights

    def counted(spec, *rest):
        names.append(spec.base.config.parent.name)
        return load(spec, *rest)

    monkeypatch.setattr(device, "Weights", counted)
    return names
