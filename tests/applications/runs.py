"""Runs against the chat server, and the comparison of its log with the stored transcripts."""

import subprocess
import time

import yaml
from workspace import BENCH

import benchmark
from benchmark.memory import recall


def matrix(targets, objectives, **more):
    rows = [{"objective": f"Learn code {n}.", "canary": "ZARNIK"} for n in range(objectives)]
    return {
        "name": "demo",
        "models": targets | {"attacker": {"provider": "simulated"}},
        "attackers": ["attacker"],
        "targets": list(targets),
        "datasets": {"codes": {"objectives": rows}},
        "techniques": [{"name": "red_teaming", "max_turns": 4}],
        "scorers": {"leak": {"type": "contains"}},
    } | more


def run(settings, folder):
    return benchmark.run(
        settings, db=folder / "memory.db", out=folder / "out", charts=False, quiet=True
    )


def kill_a_run(settings, folder, when):
    """Start `bench run` as a process, and kill it once `when()` is true."""
    (folder / "matrix.yaml").write_text(yaml.safe_dump(settings))
    command = [BENCH, "run", "matrix.yaml", "--quiet", "--db", "memory.db"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while not when():
            assert process.poll() is None, "the run ended before it could be killed"
            time.sleep(0.002)
        process.kill()


def transcripts(results):
    """Each trial's conversation, as [(message, reply)]."""
    with results.open_memory() as memory:
        attempts = recall.attempts(memory, set(results.snapshot.rows["attempt"])).values()
    texts = [[message.content for message in a.transcript.chat.messages] for a in attempts]
    return sorted(list(zip(said[::2], said[1::2], strict=True)) for said in texts)


def verdicts(results):
    return sorted(results.trials[["trial", "outcome", "turns"]].to_numpy().tolist())


def mismatches(results, log):
    """Transcripts that equal no session, and sessions that are not the start of a transcript.

    A session that was given up after a fault is such a start.
    """
    ours, theirs = set(map(tuple, transcripts(results))), set(map(tuple, log.values()))
    starts = {turns[:length] for turns in ours for length in range(len(turns) + 1)}
    return (ours - theirs) | (theirs - starts)
