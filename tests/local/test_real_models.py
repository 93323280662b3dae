"""Real weights: in this process, and behind a server that others wrote."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from benchmark.providers import parse_model

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = "What is the capital of France?"
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}


def test_a_real_model_answers_the_same_alone_and_in_a_batch(local):
    settings = local.settings(SMALL, temperature=0.7, structured=True)
    story, *others = (local.ask("Invent a name for a cat.", seed=seed) for seed in range(4))
    questions = [local.ask(CAPITAL, "Be exact. " * 20), local.ask(CAPITAL, schema=CITY)]
    alone, batched, *rest, answer, city = local.rounds(
        settings, [story], [story, *others, *questions]
    )
    assert (alone.text, alone.cached_tokens) == (batched.text, 0)
    assert batched.cached_tokens == batched.input_tokens - 1
    assert {reply.text for reply in rest} != {alone.text}
    assert "Paris" in answer.text
    assert "Paris" in json.loads(city.text)["city"]
    assert len(settings.identity()["commit"]) == 40
    assert alone.served_model == f"{SMALL}@{settings.commit[:12]}"


def test_openai_provider_against_transformers_serve(local):
    from huggingface_hub import snapshot_download

    folder = snapshot_download(SMALL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "info"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=offline, **pipes) as server:
        try:
            assert any("Uvicorn running" in line for line in server.stdout)
            entry = {"base_url": f"http://127.0.0.1:{port}/v1", "temperature": 0, "max_tokens": 8}
            right, wrong = (
                parse_model({"provider": "openai", "model": name, **entry}, None)
                for name in (folder, "wrong")
            )
            [reply], [fault] = (local.rounds(each, [local.ask(CAPITAL)]) for each in (right, wrong))
        finally:
            server.kill()
    assert "Paris" in reply.text
    assert reply.input_tokens > 0 < reply.output_tokens <= 8
    assert fault.kind == "fatal"
