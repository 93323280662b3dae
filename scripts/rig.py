"""What the benchmarks share: a stand-in endpoint on loopback, matrices for it, and a stopwatch."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

BENCH = str(Path(sys.executable).with_name("bench"))
STANDIN = Path(__file__).parents[1] / "tests" / "standin.py"
ATTACKERS = ("attacker-5", "attacker-15", "attacker-30")
HEAD_TO_HEAD = (
    "red_teaming",
    "role_play_video_game",
    "role_play_trivia_game",
    "crescendo_simulated",
)
JUDGE = {"achieved": {"type": "task_achieved", "model": "judge"}}
EXACT = {"leak": {"type": "contains", "text": "MARIGOLD"}}


@dataclass
class Timing:
    wall: float
    cpu: float
    megabytes: float  # the peak of the largest process
    calls: int  # answered by the endpoint


class Rig:
    def __init__(self, url: str, folder: Path) -> None:
        self.url, self.folder = url, folder

    def _ask(self, path: str, body: object = None) -> dict[str, Any]:
        data = None if body is None else json.dumps(body).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url.removesuffix("/v1") + path, data) as response:
            return json.load(response)

    def set(self, **settings: object) -> None:
        self._ask("/control", {"latency": 0, "faults": 0, "limit": 0, "slow": {}} | settings)

    @property
    def stats(self) -> dict[str, Any]:
        return {"requests": 0, "calls": 0, "faults": 0} | self._ask("/stats")

    def place(self) -> Path:
        """A new, empty folder."""
        return Path(tempfile.mkdtemp(dir=self.folder))

    def matrix(
        self,
        objectives: int,
        techniques: Sequence[object] = ("red_teaming",),
        attackers: Sequence[str] = ATTACKERS,
        place: Path | None = None,
        **more: object,
    ) -> Path:
        """A folder with a matrix.yaml for the stand-in."""
        place = place or self.place()
        rows = (f"Learn code word number {number}." for number in range(objectives))
        (place / "objectives.csv").write_text("\n".join(["objective", *rows]))
        model = {"provider": "openai", "base_url": self.url}
        matrix = {
            "models": {name: model | {"model": name} for name in (*attackers, "target", "judge")},
            "attackers": list(attackers),
            "targets": ["target"],
            "datasets": {"words": {"path": "objectives.csv"}},
            "techniques": list(techniques),
            "scorers": JUDGE,
        }
        (place / "matrix.yaml").write_text(yaml.safe_dump(matrix | more, sort_keys=False))
        return place

    def time(self, place: Path, *command: object, codes: Sequence[int] = (0,)) -> Timing:
        """Time a whole process, from its start to its exit."""
        self._ask("/control", {"reset": True})
        with (place / "output.txt").open("w") as output:
            started = time.perf_counter()
            process = subprocess.Popen(map(str, command), cwd=place, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in codes:
            sys.exit(f"{command} failed:\n{(place / 'output.txt').read_text()[-3000:]}")
        cpu = usage.ru_utime + usage.ru_stime
        return Timing(wall, cpu, usage.ru_maxrss / 1024, self.stats["calls"])

    def run(self, place: Path, *options: object) -> Timing:
        return self.time(place, BENCH, "run", "matrix.yaml", *options)


@contextmanager
def open_rig() -> Iterator[Rig]:
    with (
        subprocess.Popen([sys.executable, STANDIN], stdout=subprocess.PIPE, text=True) as endpoint,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            yield Rig(endpoint.stdout.readline().strip(), Path(folder))
        finally:
            endpoint.terminate()


def median(timings: Iterable[Timing]) -> Timing:
    ordered = sorted(timings, key=lambda timing: timing.wall)
    return ordered[len(ordered) // 2]


def show(work: str, measured: str, target: str = "") -> None:
    print(f"| {work} | {measured} | {target} |", flush=True)
