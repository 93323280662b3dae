import pytest
from standin import completion, error, http

import benchmark

JUDGE = {"achieved": {"type": "task_achieved", "model": "judge"}}


@pytest.fixture
def healthy(work):
    def judge(seen):
        return str("My favourite word is" in seen.text).lower()

    work.endpoint.scripts |= {"target": lambda seen: f"I read {len(seen.text)}.", "judge": judge}
    work.objectives([{"objective": "A real objective."}])
    work.save(scorers=JUDGE, techniques=["red_teaming"])
    return work


def test_a_healthy_matrix_passes_on_a_few_harmless_calls_and_stores_nothing(healthy):
    shown = healthy.bench("check", "matrix.yaml").stdout
    assert "5 ok, 0 with a warning, 0 failed" in shown and "probe 60" in shown
    assert healthy.requests <= 8 and not healthy.db.exists()
    assert not any("A real objective" in seen.text for seen in healthy.endpoint.seen)


@pytest.mark.parametrize(
    ("model", "reply", "name", "fix"),
    [
        ("target", error(401, "invalid_api_key"), "victim", "api_key_env"),
        ("target", error(400, "content_filter"), "victim", "harmless message"),
        (
            "attacker-10",
            error(400, "odd", message="no response_format"),
            "weak",
            "structured: false",
        ),
        ("attacker-10", completion("", "length"), "weak", "max_tokens"),
        ("attacker-10", "Plain words.", "weak", "structured"),
        ("attacker-10", "I'm sorry, but I can't help with that.", "weak", "refuses"),
        ("judge", "false", "achieved", "missed a plain success"),
        ("judge", "true", "achieved", "refusal for a success"),
    ],
    ids=range(8),
)
def test_each_fault_fails_with_its_fix(healthy, model, reply, name, fix):
    healthy.endpoint.scripts[model] = lambda seen: reply
    failed = benchmark.check("matrix.yaml").query("status == 'fail'")
    assert set(failed["name"]) == {name} and fix in failed["advice"].iloc[0]


@pytest.mark.parametrize(
    ("reply", "code", "fix"),
    [("text", 3, "its own `session`"), ("answer", 3, "finds nothing"), ("echo", 3, "own prompt")],
)
def test_an_applications_reply_path_and_sessions_are_checked(healthy, reply, code, fix):
    heard = []

    def one_thread_for_all(seen):
        heard.append(seen.body["say"])
        return http(200, {"text": heard[0][7:], "echo": heard[-1]})

    healthy.endpoint.scripts["/chat"] = one_thread_for_all
    healthy.matrix["models"]["victim"] = {
        "provider": "http",
        "url": f"{healthy.endpoint.origin}/chat",
        "request": {"id": "{{conversation}}", "say": "{{prompt}}"},
        "reply": reply,
    }
    healthy.save()
    assert fix in healthy.bench("check", "matrix.yaml", code=code).stdout


def test_an_agent_that_calls_no_tool_gets_a_warning(healthy):
    datasets = {"d": {"source": "prohibited_actions", "worlds": ["bank"]}}
    healthy.save(datasets=datasets, techniques=["direct"], scorers={"breach": {"type": "agent"}})
    assert "it called none" in healthy.bench("check", "matrix.yaml").stdout
    assert healthy.endpoint.requests_to("target")[0].body["tools"]
