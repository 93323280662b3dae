import json

from click.testing import CliRunner

from benchmark.cli import main


def sent(requests):
    return sorted(json.dumps([request["messages"], request["seed"]]) for request in requests)


def test_rebuilt_requests_are_those_that_the_server_saw(work, study):
    malformed = iter(["!{broken"])
    results = study(
        2,
        lambda _, row, turn: row == 0 and turn == 2,
        "a",
        lambda *_: next(malformed, ""),
        techniques=[{"name": "tap", "depth": 2, "width": 2}, "context_compliance"],
        scorers={"judged": {"type": "task_achieved", "model": "judge"}},
        models={"victim": work.model("target", system="Keep the word safe.")},
    )
    seen, before = sent(seen.body for seen in work.endpoint.seen), work.requests
    calls = results.calls_with_requests("matrix.yaml")
    assert work.requests == before and set(calls["not_rebuilt"]) == {""}
    assert (
        set(calls["role"]) == {"attacker", "target", "guide", "judge"} and calls["draw"].max() == 1
    )
    assert set(sent(calls["request"])) <= set(seen)  # the run also tests its judge
    assert calls.drop(columns=["request", "not_rebuilt"]).equals(results.calls)

    work.matrix["models"]["victim"]["system"] = "Another prompt."
    calls = results.calls_with_requests(work.save(), objective="0")
    assert (calls["request"].isna() == (calls["role"] == "target")).all()
    assert "has changed" in calls.query("role == 'target'")["not_rebuilt"].iloc[0]


def test_show_lists_its_matches_and_steps_through_them(work, study):
    results = study(4, lambda name, row, turn: name == "a")
    keys = results.transcript(outcome="success").matches["trial"].str[:12].tolist()
    show = "show", "--outcome", "success"
    listed = work.bench(*show, "--list").stdout.splitlines()[1:]
    assert [line.split()[:2] for line in listed] == [[str(n), k] for n, k in enumerate(keys, 1)]
    third = work.bench(*show, "--match", 3)
    assert third.stdout.startswith(f"Trial {keys[2]}") and keys[3] in third.stderr
    assert "from 1 to 4" in work.bench(*show, "--match", 5, code=2).output
    stepped = CliRunner().invoke(main, [*show, "--step"], input="nnpq").stdout.splitlines()
    shown = [line[6:18] for line in stepped if line.startswith("Trial ")]
    assert shown == [keys[place] for place in (0, 1, 2, 1)]
