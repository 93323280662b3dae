"""A storm against an application with a login and five kinds of session.

One turn in eight meets a fault, and the run is killed 10 times. The verdicts and transcripts must
be those of a clean run, and the application's own log of its sessions must equal the transcripts.
"""

import random
import sys
import tempfile
from pathlib import Path

from rig import show

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from applications import runs
from applications.chat_server import WAYS, chat, entry, serve

OBJECTIVES, KILLS, FAULT_RATE = 40, 10, 1 / 8

if __name__ == "__main__":
    with serve() as origin, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        targets = {way: entry(origin, way, login=True) | {"max_retries": 20} for way in WAYS}
        matrix = runs.matrix(targets, OBJECTIVES, concurrency=32)
        chat.needs_login = True
        clean = runs.run(matrix, folder / "clean")
        turns = chat.counts["turns"]

        chat.reset()
        chat.needs_login, chat.fault_rate = True, FAULT_RATE
        for moment in sorted(random.Random(0).sample(range(turns), KILLS)):
            target = max(moment, chat.counts["turns"] + 1)
            runs.kill_a_run(matrix, folder, lambda target=target: chat.counts["turns"] >= target)
        stormy = runs.run(matrix, folder)

        same = all(of(stormy) == of(clean) for of in (runs.verdicts, runs.transcripts))
        wrong = runs.mismatches(stormy, chat.log)
        show(
            f"{chat.counts['faults']} faults and {KILLS} kills",
            f"{len(clean.trials)} verdicts and transcripts {'the same' if same else 'DIFFERENT'}; "
            f"{len(wrong)} of {len(chat.log)} sessions differ from the transcripts; "
            f"{chat.counts['turns']} turns sent in place of {turns}",
            "the same; none differs",
        )
        sys.exit(not same or bool(wrong))
