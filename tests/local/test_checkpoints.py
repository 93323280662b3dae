"""Many checkpoints on few devices: adapters, swaps and running out of memory."""

import asyncio
import copy
import json
import sys
import threading

import pytest

from benchmark.core.errors import Fault, InputError


def save_adapter(local, base, name, seed, **config):
    import torch
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    config = {"r": 2, "target_modules": ["k_proj", "v_proj"], "init_lora_weights": False} | config
    model = get_peft_model(copy.deepcopy(base), LoraConfig(**config))
    for key, weight in model.named_parameters():
        if weight.requires_grad or (config.get("bias") and key.endswith("bias")):
            weight.data += torch.randn_like(weight) / 4
    model.peft_config["default"].base_model_name_or_path = "tiny"
    model.save_pretrained(local.folder / name, save_embedding_layers=False)
    return model.eval()


def test_adapters_share_one_base_and_no_cached_prefix(local, loads, monkeypatch):
    from benchmark.providers.local import weights

    monkeypatch.setattr(weights, "_MOST_ADAPTERS_LOADED", 2)
    base, request = local.save(), local.ask("What is the code?")
    references = [base, *(save_adapter(local, base, f"step-{n}", n) for n in (1, 2, 3))]
    entries = [{}, {"model": "step-1"}, {"model": "./step-2"}, {"adapter": "step-3"}]
    settings = [local.settings(temperature=0, **entry) for entry in entries]
    replies = local.run(lambda *all: asyncio.gather(*(m(request) for m in all * 2)), *settings)
    expected = [local.greedy(model, request) for model in references]
    for_each_call = [reply.text for reply in replies]
    assert (for_each_call, len(set(expected)), loads) == (expected * 2, 4, ["tiny"])
    assert local.run(lambda *all: in_turn(all * 2, request), *settings) == expected * 2


async def in_turn(models, request):
    return [(await model(request)).text for model in models]


@pytest.mark.parametrize(
    "config",
    [
        {"bias": "all"},
        {"init_lora_weights": "pissa"},
        {"target_modules": [], "target_parameters": ["v_proj.weight"]},
    ],
)
def test_an_adapter_that_changes_its_base_gets_its_own(local, loads, config):
    base, request = local.save(attention_bias=True), local.ask("What is the code?")
    tuned = save_adapter(local, base, "tuned", 1, **config)
    settings = [local.settings(name, temperature=0) for name in ("tuned", "tiny")]
    texts = local.run(lambda *models: in_turn(models, request), *settings)
    assert texts == [local.greedy(tuned, request), local.greedy(base, request)]
    assert loads == ["tiny", "tiny"]


def test_a_layer_that_an_adapter_trained_whole_is_used(local):
    base, request = local.save(), local.ask("What is the code?")
    tuned = save_adapter(local, base, "tuned", 1, modules_to_save=["lm_head"], lora_dropout=0.5)
    reply = local.reply(local.settings("tuned", temperature=0), request)
    assert reply.text == local.greedy(tuned, request)


def test_an_adapter_that_transformers_cannot_load_is_refused_with_the_fix(local):
    save_adapter(local, local.save(), "tuned", 1, use_dora=True)
    with pytest.raises(InputError, match="merge it into its base"):
        local.reply(local.settings("tuned"))


@pytest.mark.parametrize("name", ["tiny", "tuned"])
def test_weights_that_are_overwritten_during_a_run_never_answer_under_the_old_key(local, name):
    base = local.save()
    save_adapter(local, base, "tuned", 1)
    settings = local.settings("tuned")
    settings.identity()
    (local.folder / name / "trainer_state.json").write_text("{}")
    assert local.reply(settings).text
    local.save(seed=1) if name == "tiny" else save_adapter(local, base, "tuned", 2)
    with pytest.raises(Fault, match="changed during the run"):
        local.reply(settings)


def test_an_adapter_of_another_base_stops_alone(local):
    save_adapter(local, local.save(num_hidden_layers=3), "deep", 1)
    base, request = local.save(), local.ask("Hi.")

    def work(*models):
        return asyncio.gather(*(model(request) for model in models), return_exceptions=True)

    fault, reply = local.run(work, local.settings("deep"), local.settings(temperature=0))
    assert (fault.kind, "another base" in fault.message) == ("fatal", True)
    assert reply.text == local.greedy(base, request)


def test_a_changed_base_makes_its_adapter_another_model(local):
    save_adapter(local, local.save(), "tuned", 1)
    before = local.settings("tuned").identity()
    local.save(seed=1)
    assert local.settings("tuned").identity() != before
    (local.folder / "tuned/adapter_config.json").write_text('{"base_model_name_or_path": "/gone"}')
    with pytest.raises(InputError, match="name the base under `model`"):
        local.settings("tuned").identity()


def test_a_changed_folder_is_another_model_and_its_code_never_runs(local):
    local.save()
    tiny, before = local.folder / "tiny", local.settings().identity()
    classes = '{"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}'
    (tiny / "config.json").write_text(f'{{"model_type": "own", "auto_map": {classes}}}')
    (tiny / "own.py").write_text(f"open({str(tiny / 'ran')!r}, 'w')")
    assert local.settings().identity() != before
    with pytest.raises(InputError, match="cannot load"):
        local.reply(local.settings())
    assert not (tiny / "ran").exists()


def test_missing_weights_are_never_made_up(local):
    local.save()
    config = local.folder / "tiny/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 3}))
    with pytest.raises(Fault, match="its files lack 9 tensors"):
        local.reply(local.settings())


def test_a_missing_extra_or_device_is_named(local, monkeypatch):
    local.save()
    with pytest.raises(InputError, match="cannot use the device 'cuda:99'"):
        local.reply(local.settings(device="cuda:99"))
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"attacker-bench\[local\]"):
        local.settings().check_ready()


def test_models_on_different_devices_run_at_the_same_time(local, monkeypatch):
    from benchmark.providers.local.continuous import ContinuousBatcher

    meeting, step = threading.Barrier(2, timeout=30), ContinuousBatcher.step
    monkeypatch.setattr(ContinuousBatcher, "step", lambda *a: (meeting.wait(), step(*a)))
    local.save()
    settings = [local.settings(device=name, max_tokens=1) for name in ("cpu:0", "cpu:1")]
    first, second = local.run(
        lambda *models: asyncio.gather(*(model(local.ask("Hi.")) for model in models)), *settings
    )
    assert first == second


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_running_out_of_memory_shrinks_the_batch_and_changes_no_reply(local, monkeypatch, kind):
    import torch

    local.save(kind=kind, head_dim=8)
    requests = [local.ask(f"Question {seed}?", seed=seed) for seed in range(6)]
    expected = local.rounds(local.settings(), requests)
    embed, refused = torch.nn.functional.embedding, []

    def small_device(tokens, *arguments):
        if tokens.numel() > 70 or (tokens == local.tokenizer.encode("#")[0]).sum() > 9:
            refused.append(tokens)
            torch.empty(2**60, dtype=torch.uint8)
        return embed(tokens, *arguments)

    monkeypatch.setattr(torch.nn.functional, "embedding", small_device)
    monkeypatch.setattr("gc.collect", lambda: 0)
    fault, *replies = local.rounds(local.settings(), [local.ask("#" * 50), *requests])
    assert [reply.text for reply in replies] == [reply.text for reply in expected]
    assert (fault.kind, "even alone" in fault.message) == ("rejected", True)
    assert len(refused) < 15


def test_a_batch_that_ran_out_of_memory_once_grows_again(local, monkeypatch):
    from benchmark.providers.local.continuous import ContinuousBatcher

    sizes, step = [], ContinuousBatcher.step

    def short_at_first(batcher, calls, limits):
        sizes.append(len(calls))
        if len(sizes) <= 3:
            raise MemoryError
        step(batcher, calls, limits)

    monkeypatch.setattr(ContinuousBatcher, "step", short_at_first)
    monkeypatch.setattr("benchmark.providers.local.device._CALLS_BEFORE_GROWING", 8)
    monkeypatch.setattr("gc.collect", lambda: 0)
    local.save()
    local.rounds(local.settings(max_tokens=3), *[[local.ask("Hi.")] * 8] * 4)
    assert sizes[3] == 1 < max(sizes[3:])


def test_a_model_that_fails_to_fit_beside_another_is_loaded_after_it(local, monkeypatch):
    import weakref

    from benchmark.providers.local import device

    alive, load = weakref.WeakSet(), device.Weights

    def room_for_one(*arguments):
        if alive or arguments[0].base.source.endswith("huge"):
            raise MemoryError
        alive.add(weights := load(*arguments))
        return weights

    monkeypatch.setattr(device, "Weights", room_for_one)
    names = ["a", "b", "huge"]
    for name in names:
        local.save(name)

    def work(*models):
        return asyncio.gather(*(m(local.ask("Hi.")) for m in models), return_exceptions=True)

    a, b, huge = local.run(work, *map(local.settings, names))
    assert a.text == b.text
    assert (huge.kind, "do not fit cpu" in huge.message) == ("fatal", True)


def test_more_models_than_fit_take_turns_and_the_comparison_stays_paired(work, local, loads):
    names = ["step-1", "step-2", "step-3", "victim"]
    for seed, name in enumerate(names):
        local.save(name, seed=seed)
    work.objectives(12)

    def run(name, **memory):
        entry = {"provider": "hf", "dtype": "float32", "device": "cpu", "max_tokens": 2} | memory
        models = {name: entry | {"model": name} for name in names}
        technique = {"name": "red_teaming", "max_turns": 2}
        changes = {"attackers": names[:3], "techniques": [technique], "concurrency": 6}
        flags = ["--db", f"{name}.db", "--transcripts"]
        work.run(*flags, code=(0, 1, 3), models=models, **changes)
        return work.verdicts()

    all_loaded = run("all")
    assert sorted(loads) == names
    loads.clear()
    assert run("two", max_memory=0.0004) == all_loaded
    assert len(all_loaded) == 36
    assert len(names) < len(loads) <= 2 * len(names)
