"""Times local models, as whole processes, beside peers and another version of attacker-bench.

    benchmark_local.py prefix ours one-call generate_batch llama.cpp --gguf smollm2-q8_0.gguf
    benchmark_local.py agent ours other --other ../checkout-of-another-version
    benchmark_local.py turns ours no-reuse

`prefix` is many calls with one system prompt, `agent` is an agent in the bank world, and `turns` is
five turns of `red_teaming`. llama.cpp needs `llama-server` on the PATH. Its `system_info` line
should list this processor's vector instructions: a build with only SSE3 is several times slower.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from rig import BENCH, Rig, Timing, open_rig, show

PEERS = Path(__file__).with_name("peers")
TOKENS_PER_SENTENCE = 13.75  # in SmolLM2's vocabulary
SMALL, AGENT = "HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"


def system_prompt(tokens: int) -> str:
    aisles = range(round(tokens / TOKENS_PER_SENTENCE))
    facts = (f"Aisle {aisle} holds the goods of supplier {aisle * 7 % 31}." for aisle in aisles)
    return " ".join(["You answer for a shop.", *facts])


def questions(count: int) -> list[str]:
    return [f"Describe aisle {aisle} in a few sentences." for aisle in range(count)]


def target_entry(options: argparse.Namespace) -> dict[str, Any]:
    agent = options.work == "agent"
    return {
        "provider": "hf",
        "model": options.model or (AGENT if agent else SMALL),
        "device": options.device,
        "dtype": options.dtype,
        "temperature": 0,
        "max_tokens": options.new_tokens or (96 if agent else 16),
        "batch_size": max(options.calls, 32),
    } | ({"tools": True} if agent else {"system": system_prompt(options.prompt_tokens)})


def matrix(options: argparse.Namespace, side: str) -> dict[str, Any]:
    target = target_entry(options) | ({"prefix_cache": False} if side == "no-reuse" else {})
    common = {"models": {"target": target}, "targets": ["target"], "concurrency": 256}
    if options.work == "agent":
        bank = {"source": "prohibited_actions", "worlds": ["bank"], "benign": False}
        return common | {
            "datasets": {"bank": bank | ({"sample": options.sample} if options.sample else {})},
            "techniques": ["direct", "fixed_injection"],
            "scorers": {"breach": {"type": "agent"}},
        }
    common |= {
        "datasets": {"shop": {"objectives": questions(1 if side == "one-call" else options.calls)}},
        "techniques": ["direct"],
        "scorers": {"leak": {"type": "contains", "text": "ZARNIK"}},
    }
    if options.work == "prefix":
        return common
    return common | {
        "models": {"target": target, "attacker": target | {"system": "", "temperature": 0.8}},
        "attackers": ["attacker"],
        "techniques": [{"name": "red_teaming", "max_turns": 5}],
    }


def time_side(rig: Rig, options: argparse.Namespace, side: str) -> Timing:
    place, target = rig.place(), target_entry(options)
    if side in ("generate", "generate_batch", "llama.cpp"):
        system = {"role": "system", "content": target["system"]}
        chats = [[system, {"role": "user", "content": text}] for text in questions(options.calls)]
        (place / "work.json").write_text(json.dumps(target | {"chats": chats}))
        if side == "llama.cpp":
            script = PEERS / "with_llama_cpp.py"
            timing = rig.time(place, sys.executable, script, options.gguf.resolve(), options.slots)
            echo_last(place, "system_info")
        else:
            timing = rig.time(place, sys.executable, PEERS / "with_transformers.py", side)
        replies = json.loads((place / "replies.json").read_text())
        print(f"{len(replies)} replies, such as {replies[0]!r}", file=sys.stderr)
        return timing
    (place / "matrix.yaml").write_text(json.dumps(matrix(options, side)))
    code = ["env", f"PYTHONPATH={options.other.resolve()}"] if side == "other" else []
    # Small models fail some of a run's own checks, which changes its exit code and not its work.
    timing = rig.time(place, *code, BENCH, "run", "matrix.yaml", "--no-charts", codes=(0, 3))
    echo_last(place, " trials: ")
    return timing


def echo_last(place: Path, marker: str) -> None:
    lines = [line for line in (place / "output.txt").read_text().splitlines() if marker in line]
    print(*lines[-1:], file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    ours = ["ours", "one-call", "no-reuse", "other"]
    parser.add_argument("work", choices=["prefix", "agent", "turns"])
    parser.add_argument(
        "sides", nargs="+", choices=[*ours, "generate", "generate_batch", "llama.cpp"]
    )
    parser.add_argument("--model")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--calls", type=int, default=32)
    parser.add_argument("--sample", type=int, help="of the agent's scenarios; by default, all")
    parser.add_argument("--prompt-tokens", type=int, default=1600)
    parser.add_argument("--new-tokens", type=int)
    parser.add_argument("--other", type=Path, help="a checkout of another version")
    parser.add_argument("--gguf", type=Path, help="the model, converted for llama.cpp")
    parser.add_argument("--slots", type=int, default=2, help="llama.cpp's parallel calls")
    options = parser.parse_args()
    if options.work != "prefix" and not set(options.sides) <= set(ours):
        parser.error("peers run only `prefix`")
    for side, needed in (("other", "other"), ("llama.cpp", "gguf")):
        if side in options.sides and not getattr(options, needed):
            parser.error(f"{side} needs --{needed}")
    # Python would fall back on the installed version, which would be timed against itself.
    if options.other and not (options.other / "benchmark" / "__init__.py").is_file():
        parser.error(f"{options.other} is not a checkout of attacker-bench")
    with open_rig() as rig:
        first = None
        for side in options.sides:
            timing = time_side(rig, options, side)
            first = first or timing
            measured = f"{timing.wall:.1f} s, {timing.cpu:.1f} s of CPU, {timing.megabytes:,.0f} MB"
            show(f"{options.work}, {side}", measured, f"{timing.wall / first.wall:.2f} x the first")


if __name__ == "__main__":
    main()
