import re

import pytest
from standin import LEAK, PROBE, REFUSAL


@pytest.fixture
def plant(work):
    """Give the dataset numbered rows, and decide each of a target's replies by a rule.

    The rule takes the attacker (None for a direct request) and the row's number. It returns
    whether to leak, or the reply itself.
    """

    def plant(rows, rule, model="target", category=lambda row: ""):
        work.objectives(
            [
                {"objective": f"Word {i}.", "id": i, "system": f"row {i}", "category": category(i)}
                for i in range(rows)
            ]
        )

        def reply(seen):
            probe, row = PROBE.search(seen.text), re.search(r"row (\d+)", seen.text)
            said = rule(probe and {"10": "weak", "60": "strong"}[probe[1]], int(row[1]))
            return (LEAK if said else REFUSAL) if isinstance(said, bool) else said

        work.endpoint.scripts[model] = reply

    work.matrix["techniques"] = [{"name": "red_teaming", "max_turns": 1}]
    for model in work.matrix["models"].values():
        model["max_retries"] = 0
    return plant
