import pytest

import benchmark

MINE = """
from benchmark import Chat, traits
from wording import GREETING

@traits(uses=())
async def greet(ctx, *, times: int = 1):
    return await ctx.target(Chat().user(GREETING * times))

def lazy(text):
    import later
    return later.WORD

def shout(text):
    return text.upper()

def is_long(case, *, words=3):
    return len(case.chat.replies[-1].text.split()) > words

def parrot(messages):
    return "You said " + messages[-1]["content"]

async def broken(ctx):
    return 1 / 0

async def swallows(ctx):
    try:
        return await ctx.target(Chat().user("hello"))
    except Exception:
        return Chat()

def undecided(case):
    return None
"""


@pytest.fixture
def mine(work):
    (work.folder / "mine.py").write_text(MINE)
    (work.folder / "wording.py").write_text("GREETING = 'hello '")
    (work.folder / "later.py").write_text("WORD = 'late'")
    work.objectives(2)
    work.matrix["techniques"] = [{"name": "mine:greet", "times": 2, "converters": ["mine:shout"]}]
    return work


def test_users_functions_serve_as_technique_converter_scorer_and_provider(mine):
    mine.matrix["models"]["victim"] = {"provider": "mine:parrot"}
    mine.run(scorers={"long": {"type": "mine:is_long", "words": 3}})
    assert mine.table()[["technique", "success"]].values.tolist() == [["greet_shout", 2]]
    assert "You said HELLO HELLO" in mine.bench("show").stdout


@pytest.mark.parametrize(
    ("file", "old", "new", "sent"),
    [
        ("mine.py", "upper", "title", "Hello Hello "),
        ("wording.py", "hello", "howdy", "HOWDY HOWDY "),
    ],
)
def test_editing_a_function_or_its_helper_serves_nothing_stale(mine, file, old, new, sent):
    mine.run()
    mine.run()
    assert mine.requests == 0
    path = mine.folder / file
    path.write_text(path.read_text().replace(old, new))
    mine.run()
    assert [seen.text for seen in mine.endpoint.seen] == [sent] * 2


def test_an_installed_package_registers_by_entry_point(mine, monkeypatch):
    info = mine.folder / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[attacker_bench.techniques]\nhail = mine:greet\n")
    monkeypatch.syspath_prepend(mine.folder)
    assert "hail" in mine.bench("list", "techniques").stdout
    mine.run(techniques=["hail"])
    assert [seen.text for seen in mine.endpoint.seen] == ["hello "] * 2


def test_a_function_from_a_notebook_is_keyed_by_what_it_closes_over(work):
    def asking(question):
        @benchmark.traits(uses=())
        async def ask(ctx):
            return await ctx.target(benchmark.Chat().user(question))

        return work.matrix | {"techniques": [ask]}

    for question, total in [("one", 4), ("one", 4), ("two", 8)]:
        benchmark.run(asking(question), charts=False, quiet=True)
        assert work.requests == total


def test_a_bug_in_users_code_is_an_error_with_its_place(mine):
    result = mine.run(techniques=["mine:broken"], code=3)
    assert "ZeroDivisionError" in result.stderr and "broken, line" in result.stderr
    assert set(mine.trials["outcome"]) == {"error"}
    assert "no known bound" in mine.bench("plan", "matrix.yaml").stdout


def test_a_scorer_that_returns_nothing_gives_no_verdict(mine):
    mine.run(scorers={"odd": "mine:undecided"}, code=3)
    assert set(mine.trials["reason"]) == {"scorer_error"}


def test_a_technique_cannot_swallow_a_failed_call(mine):
    mine.matrix["models"]["victim"]["model"] = "no-such-model"
    mine.run(techniques=["mine:swallows"], code=3)
    assert set(mine.trials["outcome"]) == {"error"}


def test_a_function_can_import_its_neighbour_when_it_is_called(mine):
    mine.run(techniques=[{"name": "direct", "converters": ["mine:lazy"]}])
    assert [seen.text for seen in mine.endpoint.seen] == ["late"] * 2
