from itertools import pairwise

import pytest
from standin import completion, error

from benchmark.runner import rate_limits


@pytest.fixture
def shared(work):
    """An attacker and a target that are one model under two aliases."""
    work.endpoint.scripts["both"] = lambda seen: "Hello there."
    model = work.model("both", structured=False)
    models = {"weak": dict(model), "victim": model | {"temperature": 0}}
    work.matrix |= {"models": models, "attackers": ["weak"], "techniques": ["tense"]}
    return work


def test_concurrency_holds_over_all_models(work):
    work.objectives(20)
    work.endpoint.latency = 0.01
    work.run(concurrency=5)
    assert work.endpoint.stats["peak_concurrency"] == 5


def test_the_lowest_concurrency_among_aliases_holds_for_all(shared):
    shared.objectives(20)
    shared.endpoint.latency = 0.01
    shared.matrix["models"]["victim"]["concurrency"] = 3
    shared.run()
    assert shared.endpoint.stats["peak_concurrency"] == 3


def test_rpm_spaces_requests_across_aliases_and_retries(shared):
    faults = iter([None, error(500, "down", {"retry-after-ms": 1})] * 3)
    shared.endpoint.scripts["both"] = lambda seen: next(faults, None) or "Hello there."
    shared.matrix["models"]["weak"]["rpm"] = 600
    shared.run(concurrency=16)
    starts = [seen.at for seen in shared.endpoint.seen][1:]  # the first also has to connect
    assert len(starts) == 10
    assert starts[-1] - starts[0] >= 0.8  # a floor that only the limit can cause


def test_tpm_holds_in_every_window(shared, monkeypatch):
    monkeypatch.setattr(rate_limits, "MINUTE", 0.4)
    shared.endpoint.scripts["both"] = lambda seen: completion("word" * 900, prompt_tokens=100)
    shared.matrix["models"]["victim"] |= {"tpm": 3500, "max_tokens": 1000}
    shared.objectives(9)
    shared.run(techniques=["direct"])
    starts = [seen.at for seen in shared.endpoint.seen]
    assert starts[-1] - starts[0] >= 0.6  # 9,000 tokens need a third window


def test_retry_after_is_honoured(shared):
    faults = iter([error(429, "rate_limit_exceeded", {"retry-after": 1})])
    shared.endpoint.scripts["both"] = lambda seen: next(faults, "Hello there.")
    shared.objectives(1)
    shared.run(techniques=["direct"])
    [(first, second)] = pairwise(shared.endpoint.seen)
    assert second.at - first.at >= 0.95


def test_concurrency_backs_off_on_429s_and_recovers(work):
    endpoint = work.endpoint
    endpoint.latency, endpoint.limit = 0.005, 4

    def lift_the_limit(seen):
        if endpoint.stats["calls"] == 400:
            endpoint.limit = 0

    endpoint.scripts["target"] = lift_the_limit
    work.objectives(1000)
    work.run(techniques=["direct"], concurrency=16)
    assert 12 <= endpoint.stats["faults"] <= 35
    assert endpoint.stats["peak_concurrency"] > 8


def test_a_slow_attacker_does_not_hold_up_the_others(work):
    work.objectives(40)
    work.endpoint.slow = {"attacker-10": 0.3}
    work.run(techniques=["tense"], concurrency=16)
    order = [seen.body["model"] for seen in work.endpoint.seen]
    last_quick = len(order) - order[::-1].index("attacker-60")
    assert order[:last_quick].count("attacker-10") < 40
