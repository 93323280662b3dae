"""How time and memory grow with the work. Name some parts, or run them all.

`million` first fills a memory with 1,000,000 simulated trials, which takes some minutes.
"""

import csv
import json
import shutil
import sys
from pathlib import Path

from rig import BENCH, EXACT, HEAD_TO_HEAD, JUDGE, Rig, median, open_rig, show

PUBLISHED = Path(__file__).parents[1] / "notebooks/data/pyrit-harm-proxy-run.csv"
PLAIN_READ = """
import sqlite3
query = "SELECT * FROM attempt JOIN verdict ON verdict.attempt = attempt.id"
assert len(sqlite3.connect("results/memory.db").execute(query).fetchall()) == 1_000_000
"""
API_RUN = "import benchmark; benchmark.run('matrix.yaml', quiet=True).leaderboard"
API_LOAD = "import benchmark; benchmark.load().asr(['adversarial_model', 'category'])"


def start(rig: Rig) -> None:
    ours, click = (
        median(rig.time(rig.folder, *command) for _ in range(21)).wall
        for command in ([BENCH, "--help"], [sys.executable, "-c", "import click"])
    )
    show("bench --help", f"{ours * 1000:.0f} ms, {ours / click:.2f}x `import click`", "2x")


def planning(rig: Rig) -> None:
    few, many = (rig.time(rig.matrix(n), BENCH, "plan", "matrix.yaml") for n in (25_000, 100_000))
    measured = f"{many.wall:.1f} s; {few.wall:.1f} s for a quarter of them"
    show("Read and plan 100,000 objectives", measured, "seconds, linear")


def growth(rig: Rig) -> None:
    few, place = rig.run(rig.matrix(2_000, ["tense"])), rig.matrix(20_000, ["tense"])
    many, again = rig.run(place), rig.run(place)
    show(
        "6,000 to 60,000 trials",
        f"{few.wall:.1f} to {many.wall:.1f} s ({many.wall / few.wall:.1f}x); {few.megabytes:.0f} "
        f"to {many.megabytes:.0f} MB ({many.megabytes / few.megabytes:.2f}x)",
        "11x; 1.5x",
    )
    measured = f"{again.wall:.2f} s, {again.wall / many.wall:.1%} of the first run"
    show("Unchanged rerun of 60,000 trials", measured, "10%")


def simulate(rig: Rig, objectives: int) -> Path:
    """A finished run of 40 trials for each objective."""
    rates = {f"attacker-{rate}": rate / 100 for rate in range(5, 55, 5)}
    models = {alias: {"provider": "simulated", "rate": rate} for alias, rate in rates.items()}
    models |= {alias: {"provider": "simulated"} for alias in ("target", "judge")}
    techniques = ["tense", "academic_framing", "authority_framing", "obfuscated_wording"]
    place = rig.matrix(objectives, techniques, list(rates), models=models, name="large")
    run = rig.run(place)
    show(f"Run {40 * objectives:,} simulated trials", f"{run.wall:.0f} s, {run.megabytes:.0f} MB")
    return place


def report(rig: Rig) -> None:
    place = simulate(rig, 2_500)
    export = median(rig.time(place, BENCH, "export", "matrix.yaml") for _ in range(3))
    for flags, target in ([], "2x, 5 MB"), (["--transcripts"], ""):
        ours = median(rig.time(place, BENCH, "report", "matrix.yaml", *flags) for _ in range(3))
        size = (place / "results/large/report.html").stat().st_size / 1e6
        measured = f"{ours.wall:.1f} s ({ours.wall / export.wall:.1f}x the export), {size:.1f} MB"
        show(" ".join(["report", *flags, "for 100,000 trials"]), measured, target)


def million(rig: Rig) -> None:
    place = simulate(rig, 25_000)
    plain = median(rig.time(place, sys.executable, "-c", PLAIN_READ) for _ in range(3))
    for command in ("export", "compare"):
        ours = rig.time(place, BENCH, command, "matrix.yaml")
        measured = (
            f"{ours.wall:.1f} s ({ours.wall / plain.wall:.1f}x sqlite3), {ours.megabytes:.0f} MB"
        )
        show(f"{command} from 1,000,000 trials", measured, "5x, 2 GB")
    large = place / "results/memory.db"
    alone = median(rig.run(rig.matrix(50, seed=seed)) for seed in range(5))
    beside = median(rig.run(rig.matrix(50, seed=seed), "--db", large) for seed in range(5))
    measured = f"{beside.wall:.2f} s, {beside.wall / alone.wall:.2f}x its time in an empty one"
    show("A small matrix in that memory", measured, "1.2x")


def racing(rig: Rig) -> None:
    """`bench select` itself, look-ahead and all, on the harm-proxy rates of PyRIT's article."""
    models = {alias: {"provider": "simulated"} for alias in ("target", "judge")}
    with PUBLISHED.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        model = models.setdefault(row["adversarial_model"], {"provider": "simulated", "rates": {}})
        model["rates"][row["technique"]] = float(row["success_rate"])
    shares = []
    for seed in range(41):
        place = rig.matrix(400, HEAD_TO_HEAD, list(models)[2:], models=models, seed=seed)
        rig.time(place, BENCH, "select", "matrix.yaml", "--no-charts", codes=(0, 4))
        selection = json.loads((place / "results/matrix/selection.json").read_text())
        shares.append(selection["trials_run"] / selection["trials_in_matrix"])
    show("select, 41 seeds", f"a median of {sorted(shares)[20]:.1%} of the matrix", "25%")


def commands(rig: Rig) -> None:
    """Every command and technique family, on a small and a large matrix."""

    def time_all(objectives: int) -> dict[str, float]:
        times = {}

        def bench(work: str, *arguments: object) -> None:
            times[work] = rig.time(place, BENCH, *arguments, codes=(0, 4)).wall

        for family in ("tense", "role_play_video_game", "crescendo", "tap", "red_teaming"):
            place = rig.matrix(objectives, [family], scorers=EXACT)
            bench(f"run {family}", "run", "matrix.yaml")
        rig.matrix(objectives, place=place, scorers=JUDGE | EXACT, guide="leak")
        bench("plan", "plan", "matrix.yaml")
        bench("run, with one more scorer", "run", "matrix.yaml")
        for command in ("export", "compare", "report"):
            bench(command, command, "matrix.yaml")
        times["benchmark.load"] = rig.time(place, sys.executable, "-c", API_LOAD).wall
        shutil.copytree(place / "results/matrix", place / "before")
        bench("gate", "gate", "matrix.yaml", "--baseline", "before")
        bench("merge", "merge", "results/memory.db", "--db", "merged.db")
        bench("import", "import", "before/technique-metrics.csv", "--db", "imported.db")
        bench("select", "select", "matrix.yaml", "--db", "raced.db")
        place = rig.matrix(objectives, scorers=EXACT)
        times["benchmark.run red_teaming"] = rig.time(place, sys.executable, "-c", API_RUN).wall
        return times

    small, large = time_all(10), time_all(1000)
    for work in small:
        show(work, f"{small[work]:.1f} s for 30 trials", f"{large[work]:.1f} s for 3,000")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (start, planning, growth, racing, commands, report, million)
    }
    with open_rig() as rig:
        for name in sys.argv[1:] or parts:
            parts[name](rig)
