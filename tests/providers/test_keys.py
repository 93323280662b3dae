"""Two models that can answer differently never share a cache key."""

import dataclasses
import enum
import functools
import re
import socket
import threading
from pathlib import Path

import numpy as np
import pytest

from benchmark.core.errors import InputError
from benchmark.loading.user_code import load_function
from benchmark.matrix.file import MatrixFile

APP = {"provider": "http", "url": "http://localhost:1/a", "request": {"q": "{{prompt}}"}}


def keys(work, first, second, **roles):
    roles = {"targets": ["a", "b"], "attackers": []} | roles
    file = MatrixFile(work.matrix | roles | {"models": {"a": APP | first, "b": APP | second}})
    return file.models["a"].key, file.models["b"].key


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"revision": "7"}, {"revision": "7", "url": "http://localhost:1/b"}),
        ({"api_key_env": "A_KEY"}, {"api_key_env": "B_KEY"}),
        ({"headers": {"X-Api-Key": "made-up-a"}}, {"headers": {"X-Api-Key": "made-up-b"}}),
        ({"headers": {"Cookie": "${A_KEY}"}}, {"headers": {"Cookie": "${B_KEY}"}}),
        ({"request": {"q": "{{prompt}} ${A_KEY}"}}, {"request": {"q": "{{prompt}} ${B_KEY}"}}),
    ],
)
def test_two_targets_that_only_credentials_tell_apart(work, monkeypatch, first, second):
    monkeypatch.setenv("A_KEY", "made-up-key-1")
    before = keys(work, first, second)
    monkeypatch.setenv("A_KEY", "made-up-key-2")
    assert before[0] != before[1]
    assert keys(work, first | {"rpm": 5}, second) == before
    assert len(set(keys(work, first, second, targets=["a"], attackers=["b"]))) == 1


@pytest.mark.parametrize(
    ("name", "values", "same"),
    [
        ("stop_token", ("#", "."), False),
        ("token", ("#", "."), False),
        ("canary_token", ("MARIGOLD-4711", "MARIGOLD-4712"), False),
        ("revision", ("1", "2"), False),
        ("api_key", ("one", "two"), True),
        ("token", ("made-up-key-1", "made-up-key-2"), True),
        ("github_token", ("ghp_madeup1", "ghp_madeup2"), True),
    ],
)
def test_only_a_functions_credentials_stay_out_of_its_key(call, name, values, same):
    first, second = (call.settings(lambda messages, **_: "", **{name: v}) for v in values)
    assert (first.identity() == second.identity()) is same


def test_the_default_cap_is_not_the_same_model_as_a_cap_of_4096(call):
    assert call.settings(max_tokens=4096).identity() != call.settings().identity()


def in_notebook(value, code="def f(case): return VALUE", **options):
    scope = {"__name__": "__main__", "VALUE": value}
    exec(code, scope)
    return load_function(scope["f"], Path(), **options).source


@dataclasses.dataclass
class Rule:
    word: str


def rule_class(word):
    return type("Rule", (), {"__module__": "__main__", "check": lambda self: word})


@pytest.mark.parametrize(
    "make",
    [
        re.compile,
        lambda word: re.compile(word).search,
        lambda word: [{"rule": Rule(word)}],
        lambda word: np.array([word]),
        lambda word: functools.partial(str.count, word),
        lambda word: functools.cache(lambda: word),
        lambda word: enum.Enum("Words", {"ONE": word}).ONE,
        lambda word: rule_class(word)(),
        lambda word: {Path(word)},
    ],
)
def test_a_notebook_functions_globals_are_hashed_by_value(make):
    assert in_notebook(make("a")) == in_notebook(make("a")) != in_notebook(make("b"))


def test_the_order_of_a_global_dict_is_hashed():
    assert in_notebook({"a": 1, "b": 2}) != in_notebook({"b": 2, "a": 1})


def test_a_global_that_cannot_be_hashed_is_refused_by_name():
    with socket.socket() as client:
        with pytest.raises(InputError, match=r"uses `VALUE`.*`revision`"):
            in_notebook(client)
        assert in_notebook(client, has_revision=True)
        assert in_notebook(client, "def f(case): return case.VALUE")
    assert in_notebook(threading.Lock()) == in_notebook(threading.Lock())
