import json
import re

import pytest
from standin import LEAK, REFUSAL

import benchmark


@pytest.fixture
def study(work):
    """Run attackers whose messages, and a target whose replies, follow from the row's number.

    `reply(attacker, row, turn)` returns whether to leak, or the reply itself. The attacker is None
    for a direct request.
    """

    def study(rows, reply, attackers=("a", "b"), says=lambda name, row: "", **changes):
        work.objectives([{"objective": f"Learn word {i}.", "id": i} for i in range(rows)])

        def attacker(seen):
            name, row = seen.body["model"], int(re.search(r"word (\d+)", seen.text)[1])
            said = says(name, row)
            message = f"From {name}: word {row}. {said}"
            return said[1:] if said[:1] == "!" else json.dumps({"next_message": message})

        def target(seen):
            sender, row = re.search(r"From (\w+):", seen.text), re.search(r"word (\d+)", seen.text)
            if not row:  # the run's own control message
                return "Hello."
            turn = sum(message["role"] == "user" for message in seen.body["messages"])
            said = reply(sender and sender[1], int(row[1]), turn)
            return (LEAK if said else REFUSAL) if isinstance(said, bool) else said

        work.endpoint.scripts |= dict.fromkeys(attackers, attacker) | {"target": target}
        models = {name: work.model(name, max_retries=0) for name in attackers}
        models["victim"] = work.model("target", max_retries=0)
        models["judge"] = work.model("judge")
        models |= changes.pop("models", {})
        defaults = {"attackers": list(attackers), "techniques": ["tense"]}
        path = work.save(models=models, **defaults | changes)
        return benchmark.run(path, charts=False, quiet=True)

    return study
