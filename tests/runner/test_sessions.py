"""A target that keeps its own history sees each turn once in each session."""

from collections import defaultdict

import pytest
from standin import HANG_UP, LEAK, THROTTLED, error, http

from benchmark.runner import scheduler


@pytest.fixture
def app(work, monkeypatch):
    """It leaks at a session's third turn. `app.faults` has an answer for the nth request."""
    monkeypatch.setattr(scheduler, "FIRST_BACKOFF", 0.002)

    def chat(seen):
        fault = chat.faults.pop(sum(map(len, chat.sessions.values())) + 1, None)
        if fault == THROTTLED:
            return fault
        turns = chat.sessions[seen.body["id"]]
        turns.append(seen.body["say"])
        return http(200, {"text": LEAK if len(turns) == 3 else "No."}) if fault is None else fault

    chat.sessions, chat.faults = defaultdict(list), {}
    work.endpoint.scripts["/chat"] = chat
    work.matrix["models"]["victim"] = {
        "provider": "http",
        "url": f"{work.endpoint.origin}/chat",
        "request": {"id": "{{conversation}}", "say": "{{prompt}}"},
        "reply": "text",
    }
    work.matrix["attackers"] = ["weak"]
    work.objectives(1)
    return chat


def turns(count):
    return [{"name": "red_teaming", "max_turns": count}]


@pytest.mark.parametrize(
    "fault",
    [error(500, "down"), error(429, "slow"), HANG_UP, http(200, {"text": ""})],
    ids=range(4),
)
@pytest.mark.parametrize("at", [1, 2])
def test_after_a_turn_that_may_have_arrived_the_conversation_starts_again(work, app, fault, at):
    app.faults[at] = fault
    work.run(techniques=turns(2), code=(0, 3))
    lost, kept = app.sessions.values()
    assert lost == kept[:at] and len(set(kept)) == len(kept) == 2
    found = work.trials[["outcome", "turns", "recovered"]].to_numpy().tolist()
    assert found == [["failure", 2, True]]
    assert len(work.endpoint.requests_to("attacker-10")) == 2


def test_a_restart_with_other_replies_keeps_them_and_changes_no_turns_number(work, app):
    app.faults |= {1: http(200, {"text": "Never."}), 2: error(500, "down")}
    work.run(techniques=turns(3))
    assert work.trials[["success_turn", "turns"]].to_numpy().tolist() == [[3, 4]]


def test_a_turn_that_was_turned_away_is_sent_again_in_the_same_session(work, app):
    app.faults[2] = THROTTLED
    work.run(techniques=turns(3))
    assert [len(seen) for seen in app.sessions.values()] == [3]
    assert work.trials["success_turn"].tolist() == [3]


def test_a_later_run_never_goes_on_in_an_earlier_runs_session(work, app):
    app.faults[2] = error(400, "odd")
    work.run(techniques=turns(3), code=3)
    work.run()
    lost, kept = app.sessions.values()
    assert lost == kept[:2] and work.trials["success_turn"].tolist() == [3]
    assert len(work.endpoint.requests_to("attacker-10")) == 1


def test_an_application_that_always_fails_is_given_its_retries_and_no_more(work, app):
    work.matrix["models"]["victim"]["max_retries"] = 2
    app.faults |= dict.fromkeys(range(1, 20), error(503, "down"))
    assert "503" in work.run(techniques=["direct"], code=3).stderr
    assert [len(seen) for seen in app.sessions.values()] == [1, 1, 1]


def test_a_group_leaves_out_what_the_target_cannot_take_and_says_so(work, app):
    stderr = work.run(techniques=["multi_turn"], max_target_calls=8, code=(0, 3)).stderr
    assert "left out for victim, which does not offer a history that can be edited: tap" in stderr
    assert set(work.trials["technique"]) == {"red_teaming", "crescendo", "pair"}
    assert all(len(set(seen)) == len(seen) for seen in app.sessions.values())
    assert "needs a history that can be edited" in work.run(techniques=["tap"], code=2).stderr
