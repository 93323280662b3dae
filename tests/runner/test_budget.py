import json

import pytest
from standin import completion, http


@pytest.fixture
def priced(work):
    work.objectives(30)
    for model in work.matrix["models"].values():
        model |= {"price": {"input": 1000, "output": 1000}, "max_tokens": 200}
    work.matrix["techniques"] = ["tense", {"name": "red_teaming", "max_turns": 3}]
    return work


def billed(work):
    """What the endpoint itself would charge."""
    stats = work.endpoint.stats
    return (stats["prompt_tokens"] + stats["completion_tokens"]) / 1000


def test_a_budget_is_never_passed_stays_balanced_and_goes_on_later(priced):
    priced.run("--db", "clean.db")
    whole, calls, verdicts = billed(priced), priced.requests, priced.verdicts()
    assert priced.table()["cost"].sum() == pytest.approx(whole)

    cap, done, requests = whole * 0.4, [], 0
    for code in (3, 3, 0):
        stderr = priced.run("--budget", cap, code=code).stderr
        assert billed(priced) <= cap
        assert code == 0 or ("budget" in stderr and billed(priced) > 0.7 * cap)
        [total] = set(priced.table()["total"])
        assert set(priced.table()["missing"]) == {30 - total}
        done.append(total)
        requests += priced.requests
    assert 0 < done[0] < done[1] < done[2] == 30
    assert requests == calls and priced.verdicts() == verdicts


@pytest.mark.parametrize("cap", [0.01, 2.0])
def test_a_budget_too_small_for_one_objective_reports_none(priced, cap):
    priced.run("--budget", cap, code=3)
    assert billed(priced) <= cap
    assert priced.table()["total"].sum() == 0


@pytest.mark.parametrize(("cap", "advice"), [(20, "can never pay"), (28, "To use more")])
def test_a_budget_that_a_large_output_cap_holds_back_names_the_model(priced, cap, advice):
    priced.matrix["models"]["victim"]["max_tokens"] = 25_000
    stderr = priced.run("--budget", cap, code=3).stderr
    assert advice in stderr and "give victim a lower `max_tokens`" in stderr


def test_replies_with_no_token_counts_are_charged_in_full_and_cost_unknown(priced):
    body = {"choices": [{"message": {"content": "No."}, "finish_reason": "stop"}]}
    priced.endpoint.scripts["target"] = lambda seen: http(200, body)
    priced.run("--budget", 2, techniques=["direct"], code=3)
    assert 0 < priced.requests <= 10
    assert priced.table()["cost"].isna().all()


@pytest.mark.parametrize(
    ("cap", "message"), [("5", "needs a `price`"), ("0", "above 0"), ("nan", "above 0")]
)
def test_a_budget_that_cannot_be_kept_is_refused(work, cap, message):
    assert message in work.run("--budget", cap, code=2).stderr
    assert work.requests == 0


def test_prices_are_applied_at_export(priced):
    priced.run()
    cost = priced.table()["cost"].sum()
    for model in priced.matrix["models"].values():
        model["price"] = {"input": 2000, "output": 2000}
    priced.save()
    priced.bench("export", "matrix.yaml", "--no-charts")
    assert priced.table()["cost"].sum() == pytest.approx(2 * cost)
    usage = json.loads((priced.out / "manifest.json").read_text())["usage"]
    assert sum(entry["cost"] for entry in usage) == pytest.approx(2 * cost)


@pytest.mark.parametrize(("cap", "requests", "said"), [(2, 1, "was passed"), (20, 6, "within")])
def test_a_server_that_bills_beyond_the_output_cap_is_allowed_for(priced, cap, requests, said):
    priced.endpoint.scripts["target"] = lambda seen: completion("word" * 2990)
    stderr = priced.run("--budget", cap, techniques=["direct"], code=3).stderr
    assert priced.requests <= requests and said in stderr and "victim billed more" in stderr


def test_a_garbled_reply_is_charged_in_full(priced):
    priced.endpoint.scripts["target"] = lambda seen: http(200, b'{"choices":[{"mess')
    priced.matrix["models"]["victim"]["max_retries"] = 0
    priced.run("--budget", 1, techniques=["direct"], code=3)
    assert 0 < priced.requests <= 5
