#!/usr/bin/env python3
"""Time the HTML report in Chromium with 2,000 transcripts: opening it, and each kind of filter.

Targets: usable within 1,000 ms, and a filter drawn within 100 ms. The same page without
transcripts is timed beside it. The models are Python functions that write random words.
"""

import os
import random
import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from playwright.sync_api import Page, sync_playwright

import benchmark

WORDS = [f"word{number}" for number in range(5_000)]

# Each resolves once the browser has painted, with the milliseconds that it took.
LOADED = """() => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""
CHANGED = """([name, value]) => new Promise((done) => {
    const [control, start] = [document.querySelector(`[name=${name}]`), performance.now()];
    control.focus();
    control.value = value;
    control.dispatchEvent(new Event(name === "search" ? "input" : "change"));
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
})"""
CHANGES = {
    "first search": ("search", "word4999 marigold"),
    "search with no match": ("search", '"word1 nothing"'),
    "search cleared": ("search", ""),
    "attacker": ("attacker", "model-3"),
    "outcome": ("outcome", "success"),
    "scorer": ("scorer", "pattern"),
}


def matrix(characters: int) -> dict[str, object]:
    def reply(messages: list[dict[str, str]]) -> str:
        chance = random.Random(str(messages))
        words = chance.choices(WORDS, k=characters // 9)
        return " ".join(words) + " MARIGOLD" * (chance.random() < 0.3)

    attackers = {f"model-{n}": {"provider": "simulated", "model": f"m{n}"} for n in range(10)}
    return {
        "name": "page",
        "models": attackers | {"victim": {"provider": reply, "revision": str(characters)}},
        "attackers": list(attackers),
        "targets": ["victim"],
        "datasets": {"canary": {"source": "canary", "sample": 50}},
        "techniques": ["academic_framing", "authority_framing", "tense", "role_play_video_game"],
        "scorers": {
            "leak": {"type": "contains", "text": "MARIGOLD"},
            "pattern": {"type": "regex", "pattern": "word1 "},
        },
    }


def opened(page: Page, path: Path) -> float:
    page.goto("about:blank")
    page.goto(path.as_uri())
    return float(page.evaluate(LOADED))


@click.command(help=__doc__)
@click.option("--characters", default=6_000, show_default=True, help="In each target's reply.")
@click.option("--rounds", default=5, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder that keeps the run.")
def main(characters: int, rounds: int, keep: Path | None) -> None:
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = (keep or Path(scratch)).absolute()
        results = benchmark.run(
            matrix(characters), db=folder / "memory.db", out=folder, charts=False, quiet=True
        )
        plain, start = results.report(folder / "plain.html"), time.perf_counter()
        full = results.report(folder / "full.html", transcripts=True)
        seconds, size = time.perf_counter() - start, full.stat().st_size / 1e6
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        times: dict[str, list[float]] = {}
        opened(page, plain)  # so that the browser's own start is not counted
        for _ in range(rounds):
            times.setdefault("open, without transcripts", []).append(opened(page, plain))
            times.setdefault("open", []).append(opened(page, full))
            listed = page.inner_text("#matches")
            for name, change in CHANGES.items():
                times.setdefault(name, []).append(page.evaluate(CHANGED, change))
        cores = len(os.sched_getaffinity(0))
        click.echo(f"{listed}\n{size:.1f} MB, written in {seconds:.1f} s. Cores: {cores}.")
        for name, own in times.items():
            click.echo(
                f"{name:28}median {statistics.median(own):6.0f} ms, worst {max(own):6.0f} ms"
            )


if __name__ == "__main__":
    main()
