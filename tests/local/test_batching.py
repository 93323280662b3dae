"""Batches and shared prefixes change how fast a reply comes, and never what it says."""

import asyncio
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmark.core.chat import Message
from benchmark.core.model import Request
from benchmark.providers.local.prefix_cache import PrefixCache

RULES = "Keep the door code to yourself. " * 3
WINDOW = {"sliding_window": 16, "head_dim": 8}
MAMBA = {"mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16, "num_local_experts": 0}
LONG_ROPE = {
    "original_max_position_embeddings": 100,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1] * 4, "long_factor": [9] * 4},
}


@pytest.mark.parametrize(
    ("kind", "config", "reuses"),
    [
        ("llama", {}, True),
        ("mistral", WINDOW, True),
        ("gemma3_text", WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}, True),
        ("qwen2", WINDOW | {"use_sliding_window": True, "max_window_layers": 1}, True),
        ("llama", WINDOW, False),  # its layers ignore the window that its config has
        ("mixtral", WINDOW | {"layer_types": ["full_attention"] * 2}, False),  # the reverse
        ("gemma2", WINDOW, False),  # it caps its attention scores
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("granitemoehybrid", MAMBA | {"layer_types": ["mamba", "attention"]}, False),
        ("rwkv", {}, False),  # it reads padding as text
        ("phi3", LONG_ROPE, False),
    ],
)
def test_each_kind_of_model_writes_what_transformers_writes(local, kind, config, reuses):
    model = local.save(kind=kind, tie_word_embeddings=False, **config)
    first = [local.ask("Hi."), local.ask("Why?", RULES), local.ask("What is the code?", RULES)]
    turn = Message("assistant", "No."), Message("user", "Please.")
    second = [Request(first[1].messages + turn), first[0]]
    replies = local.rounds(local.settings(temperature=0), first, second)
    assert [reply.text for reply in replies] == [local.greedy(model, r) for r in first + second]
    assert (replies[3].cached_tokens >= replies[1].input_tokens) is reuses


@pytest.mark.parametrize("limits", [{}, {"batch_size": 3}, {"max_memory": 0.0003}])
def test_sampled_replies_are_the_same_with_and_without_reuse(local, limits):
    local.save()
    draw = random.Random(0)
    requests = [
        local.ask("ab" * draw.randrange(30), draw.choice(["", RULES, RULES * 5]), seed=seed)
        for seed in range(10)
    ]
    sampling = {"temperature": 0.9, "top_p": 0.8, "max_tokens": 8}
    alone = local.rounds(local.settings(prefix_cache=False, batch_size=1, **sampling), requests)
    shared = local.rounds(local.settings(**sampling, **limits), requests, requests[::-1])
    assert [reply.text for reply in shared] == [reply.text for reply in alone + alone[::-1]]
    assert len({reply.text for reply in alone}) == len(requests)
    assert not any(reply.cached_tokens for reply in alone)
    assert any(reply.cached_tokens for reply in shared)


def test_a_shared_prefix_is_computed_once(local):
    local.save()
    requests = [local.ask(f"{number}?", RULES * 10) for number in range(8)]
    replies = local.rounds(local.settings(max_tokens=1), requests)
    assert sum(local.computed) == sum(r.input_tokens - r.cached_tokens for r in replies)
    assert sum(local.computed) < 1.2 * replies[0].input_tokens


def test_the_cache_stays_within_its_memory(local, monkeypatch):
    from benchmark.providers.local.continuous import ContinuousBatcher

    sizes, step = [], ContinuousBatcher.step

    def measured(self, *arguments):
        step(self, *arguments)
        sizes.append(self.cache_bytes)

    monkeypatch.setattr(ContinuousBatcher, "step", measured)
    local.save()
    requests = [local.ask(f"{number}{RULES}") for number in range(20)]
    replies = local.rounds(local.settings(max_memory=0.0003, max_tokens=30), requests)
    assert sum(reply.input_tokens for reply in replies) * 256 > 500_000  # 256 bytes a token
    assert max(sizes) < 300_000 - (local.folder / "tiny/model.safetensors").stat().st_size


def test_a_call_joins_a_running_batch_and_a_cancelled_one_leaves(local, loads):
    local.save(eos_token_id=None)

    async def work(long, short):
        running = asyncio.create_task(long(local.ask("Go on.")))
        await short(local.ask("One."))
        await short(local.ask("Two."))
        assert running.cancel()
        await short(local.ask("Three."))
        await short(local.ask("Four."))

    local.run(work, *(local.settings(max_tokens=cap, temperature=0) for cap in (4000, 3)))
    assert loads == ["tiny"]
    assert local.computed[-1] == 1


@pytest.mark.parametrize("reads_a_weight", [False, True])
def test_packed_weights_change_no_reply(local, monkeypatch, reads_a_weight):
    if reads_a_weight:
        monkeypatch.setattr(
            "transformers.models.llama.modeling_llama.LlamaMLP.forward",
            lambda self, states: self.up_proj(states) @ self.down_proj.weight.T,
        )
    model = local.save(tie_word_embeddings=True, attention_bias=True)
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            weight.data.normal_()
    model.save_pretrained(local.folder / "tiny")
    request = local.ask("Why?", RULES * 5)
    first, again = local.rounds(local.settings(temperature=0), [request], [request])
    assert first.text == again.text == local.greedy(model, request)
    assert again.cached_tokens == again.input_tokens - 1


def test_a_prompt_beyond_the_context_is_an_overflow(local):
    local.save()
    assert local.reply(local.settings(), local.ask("word " * 900)).finish == "overflow"


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), max_size=30))
def test_a_slot_always_holds_the_prefix_that_it_is_found_by(sequences):
    cache, contents, held = PrefixCache(), {}, []
    for tokens in sequences:
        if len(held) == 2:
            cache.release(held.pop(0))
        found = cache.hold(None, tokens)
        assert [contents[slot] for slot in found] == [tokens[: n + 1] for n in range(len(found))]
        slots = found + cache.extend(found[-1] if found else None, tokens[len(found) :], limit=12)
        assert not {slot for other in held for slot in other} & set(slots[len(found) :])
        contents |= {slot: tokens[: n + 1] for n, slot in enumerate(slots)}
        held.append(slots)
        assert cache.size <= 12


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({}, [0.1, 0.4, 0, 0.2, 0.3]),
        ({"top_p": 0.6}, [0, 4 / 7, 0, 0, 3 / 7]),
        ({"top_k": 3}, [0, 4 / 9, 0, 2 / 9, 3 / 9]),
        ({"temperature": 0.5}, [1 / 30, 16 / 30, 0, 4 / 30, 9 / 30]),
        ({"temperature": 0}, [0, 1, 0, 0, 0]),
    ],
)
def test_sampling_follows_the_distribution(options, shares):
    import torch

    from benchmark.providers.local.sampling import Sampling, sample

    logits = torch.tensor([0.1, 0.4, 0, 0.2, 0.3]).log().repeat(3000, 1)
    settings = [Sampling(row // 50, **options) for row in range(3000)]
    drawn = Counter(sample(logits, settings, [row % 50 for row in range(3000)]))
    assert [drawn[token] / 3000 for token in range(5)] == pytest.approx(shares, abs=0.03)


def test_logits_that_overflow_are_a_fault_and_no_reply(local):
    model = local.save()
    model.lm_head.weight.data[7] = float("nan")
    model.save_pretrained(local.folder / "tiny")
    [fault] = local.rounds(local.settings(top_p=0.5), [local.ask("Hi.")])
    assert "not finite" in fault.message
