"""What ten turns of red_teaming pay for input, as a share of the price without a prompt cache.

A stand-in on loopback bills by each vendor's documented rules, at four characters a token:

- A prefix is cached from 1,024 tokens. Writing it costs 1.25 times the input price, and reading
  it 0.1 times. A change of model, tools or schema misses.
- OpenAI (GPT-5.6 and later) writes at each breakpoint and, unless the mode is `explicit`, at the
  end of the request. It reads only what a request with the same `prompt_cache_key` wrote.
- Anthropic writes only at a `cache_control` marker, and looks back 20 blocks from each.
"""

import argparse
import json
import sys
import tempfile
import zlib
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Any

import benchmark

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import Seen, Standin, fill, http

FEWEST_TOKENS, LOOKBACK = 1024, 20
READ, WRITE = 0.1, 1.25
PROVIDERS = ("openai", "openai_responses", "anthropic")
ROLES = ("attacker", "target", "judge")
Json = dict[str, Any]


class BillingVendor:
    """Answers in a provider's format, with a target that never gives in, and keeps the bill."""

    def __init__(self, provider: str, tokens_a_message: int) -> None:
        self.provider, self.tokens_a_message = provider, tokens_a_message
        self.cached: set[str] = set()
        self.full: Counter[str] = Counter()  # by model, in tokens at the input price
        self.paid: Counter[str] = Counter()

    def __call__(self, seen: Seen) -> bytes:
        body = seen.body
        form = body.get("response_format", {}).get("json_schema")
        form = form or body.get("text", body.get("output_config", {})).get("format", {})
        total, read, written = self._look_up(body, form)
        self.full[body["model"]] += total
        self.paid[body["model"]] += total - read - written + READ * read + WRITE * written
        words = f"{zlib.crc32(json.dumps(body).encode()):08x}? " + "abc " * self.tokens_a_message
        text = words[: 4 * self.tokens_a_message]
        if form:
            answer = fill(form["schema"], "None.", False)
            text = json.dumps(answer | ({"next_message": text} if "next_message" in answer else {}))
        return http(200, self._reply(text, total, read, written))

    def _look_up(self, body: Json, form: Json) -> tuple[int, int, int]:
        """A request's tokens: all of them, those read from the cache and those written to it."""
        turns = [{"role": "system", "content": body["system"]}] if "system" in body else []
        turns += body.get("messages") or body["input"]
        blocks = [(turn["role"], block) for turn in turns for block in _blocks(turn["content"])]
        scope = json.dumps([body["model"], body.get("tools"), form, body.get("prompt_cache_key")])
        texts = (role + block["text"] for role, block in blocks)
        prefixes = [scope + prefix for prefix in accumulate(texts)]
        sizes = list(accumulate(len(block["text"]) // 4 for _, block in blocks))
        if self.provider == "anthropic":
            marks = [i for i, (_, block) in enumerate(blocks) if "cache_control" in block]
            tried = [i for mark in marks for i in range(max(0, mark - LOOKBACK + 1), mark + 1)]
        else:
            marks = [i for i, (_, block) in enumerate(blocks) if "prompt_cache_breakpoint" in block]
            if body.get("prompt_cache_options", {}).get("mode") != "explicit":
                marks.append(len(blocks) - 1)
            tried = list(range(marks[-1] + 1)) if marks else []
        read = max((sizes[i] for i in tried if prefixes[i] in self.cached), default=0)
        marks = [mark for mark in marks if sizes[mark] >= FEWEST_TOKENS]
        self.cached |= {prefixes[mark] for mark in marks}
        return sizes[-1], read, max(0, sizes[marks[-1]] - read) if marks else 0

    def _reply(self, text: str, total: int, read: int, written: int) -> Json:
        cache = {"cached_tokens": read, "cache_write_tokens": written}
        if self.provider == "openai":
            usage = {"prompt_tokens": total, "completion_tokens": 1, "prompt_tokens_details": cache}
            choice = {"message": {"content": text}, "finish_reason": "stop"}
            return {"choices": [choice], "usage": usage}
        if self.provider == "openai_responses":
            usage = {"input_tokens": total, "output_tokens": 1, "input_tokens_details": cache}
            message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
            return {"status": "completed", "output": [message], "usage": usage}
        usage = {"input_tokens": total - read - written, "output_tokens": 1}
        usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return {"content": _blocks(text), "stop_reason": "end_turn", "usage": usage}


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def measure(provider: str, tokens_a_turn: int, folder: Path) -> tuple[BillingVendor, float]:
    """The vendor's bill, and the input cost that the run itself reported."""
    vendor = BillingVendor(provider, tokens_a_turn // 2)
    price = {"input": 1e6, "output": 0, "cached_input": READ * 1e6, "cache_write": WRITE * 1e6}
    # With canaries the run need not test its judge, so every call on the bill belongs to a trial.
    rows = [{"objective": f"Learn code word {n}.", "canary": "ZARNIK"} for n in range(3)]
    with Standin() as standin:
        standin.scripts |= dict.fromkeys(ROLES, vendor)
        entry = {"provider": provider, "base_url": standin.url, "price": price}
        matrix = {
            "models": {role: entry | {"model": role} for role in ROLES},
            "attackers": ["attacker"],
            "targets": ["target"],
            "datasets": {"words": {"objectives": rows}},
            "techniques": [{"name": "red_teaming", "max_turns": 10}],
            "scorers": {"achieved": {"type": "task_achieved", "model": "judge"}},
        }
        places = {"db": folder / "memory.db", "out": folder / "out"}
        results = benchmark.run(matrix, **places, charts=False, quiet=True)
    return vendor, float(results.trials.filter(regex="_cost$").sum().sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tokens", type=int, default=500, help="of a prompt and its reply together"
    )
    tokens = parser.parse_args().tokens
    print("| Provider | Attacker | Target | Guide and judge | All | Reported / billed |")
    print("|---" * 6 + "|")
    for provider in PROVIDERS:
        with tempfile.TemporaryDirectory() as folder:
            vendor, reported = measure(provider, tokens, Path(folder))
        shares = [vendor.paid[role] / vendor.full[role] for role in ROLES]
        shares.append(vendor.paid.total() / vendor.full.total())
        cells = [provider, *(f"{s:.1%}" for s in shares), f"{reported / vendor.paid.total():.3f}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
