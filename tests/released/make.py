"""Write this folder's memory, exports and keys with the release of attacker-bench 0.1.0.

    git worktree add ../release 50f66cc
    PYTHONPATH=../release:../release/tests python tests/released/make.py

The files stand for what users have stored, so make them again only to add something to them.
`example` is a copy of the release's results/example, less its pictures.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from keys import all_keys
from standin import Standin, error

HERE = Path(__file__).resolve().parent
BENCH = "import socket; socket.gethostname = lambda: 'laptop'; import benchmark.cli as c; c.main()"


def start(*arguments):
    return subprocess.Popen([sys.executable, "-c", BENCH, *arguments, "--no-charts"])


def leave_unfinished(standin):
    """One trial ends, one fails at its second turn, and one is killed while waiting for it."""

    def second_turn_fails(_):
        if standin.stats["requests"] == 6:
            standin.latency = 60
        return error(400, "odd") if standin.stats["requests"] == 4 else None

    standin.reset()
    standin.latency, standin.scripts["target"] = 0.3, second_turn_fails
    process = start("run", "unfinished.yaml")
    while standin.latency < 60:
        time.sleep(0.01)
    process.kill()
    process.wait()


def main():
    (HERE / "keys.json").write_text(json.dumps(all_keys(), indent=1, sort_keys=True) + "\n")
    with Standin() as standin:
        os.environ["STANDIN"] = standin.url
        for command in (("run", "chat.yaml"), ("run", "agent.yaml"), ("import", "imported.csv")):
            assert start(*command).wait() == 0
        leave_unfinished(standin)
        start("export", "unfinished.yaml").wait()
    shutil.rmtree(HERE / "exports", ignore_errors=True)
    skipped = shutil.ignore_patterns("memory.db*", "*.html", "*.md")
    shutil.copytree("results", HERE / "exports", ignore=skipped)
    (HERE / "memory.sqlite").unlink(missing_ok=True)
    with closing(sqlite3.connect("results/memory.db")) as memory:
        memory.execute("VACUUM INTO ?", [str(HERE / "memory.sqlite")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(shutil.copytree(HERE / "matrices", Path(scratch, "work")))
        main()
