"""The providers for a user's own application or function."""

import pickle
import re
import threading

import pytest
from pydantic import ValidationError
from standin import http

from benchmark.core.chat import Message, ToolCall
from benchmark.core.errors import InputError
from benchmark.core.model import Reply, Request, Tool
from benchmark.providers.settings import CHAT

HOSTILE = '"}, "admin": true, "x": "{{system}} ${HOME} \\1\n'
HI = Request((Message("user", "Hi."),))


@pytest.fixture
def app(call):
    def settings(answer=None, **entry):
        call.answer(answer, to="/app")
        defaults = {"request": {"q": "{{prompt}}"}, "reply": "data.text"}
        return call.settings("http", url=f"{call.endpoint.origin}/app", **defaults | entry)

    return settings


def test_text_enters_the_template_as_a_value_and_is_never_expanded(call, app):
    template = {
        "q": "{{prompt}}",
        "in": ["Q: {{ prompt }} S: {{system}}", 1],
        "s": "{{conversation}}",
    }
    settings = app(http(200, {"data": {"text": "Hello."}}), request=template)
    messages = Message("system", "Rules."), Message("user", "plain", sent=HOSTILE)
    assert call.reply(settings, *messages, conversation="c7") == Reply("Hello.")
    assert call.sent.body == {"q": HOSTILE, "in": [f"Q: {HOSTILE} S: Rules.", 1], "s": "c7"}


@pytest.mark.parametrize(
    ("placeholders", "capabilities"),
    [
        (["prompt"], set()),
        (["prompt", "system"], {"system_prompt"}),
        (["prompt", "conversation"], {"multi_turn"}),
        (["messages"], CHAT),
        (["messages", "tools"], CHAT | {"tools"}),
    ],
)
def test_capabilities_follow_from_the_template(app, placeholders, capabilities):
    template = {name: "{{" + name + "}}" for name in placeholders}
    assert app(request=template, tool_calls="calls").capabilities == capabilities


def test_an_application_returns_its_tool_calls(call, app):
    answer = http(200, {"calls": [{"name": "pay", "args": {"sum": 1}}]})
    settings = app(answer, request={"m": "{{messages}}", "t": "{{tools}}"}, tool_calls="calls")
    reply = call.reply(settings, tools=(Tool("pay", "Pay.", {}),))
    assert reply == Reply(tool_calls=(ToolCall("call_0", "pay", '{"sum": 1}'),))
    assert call.sent.body["m"] == [{"role": "user", "content": "Hi."}]
    assert call.sent.body["t"][0]["function"]["name"] == "pay"


def test_a_plain_text_answer_needs_no_path(call, app):
    answer = http(200, "Café".encode("latin-1"), {"content-type": "text/plain; charset=latin-1"})
    assert call.reply(app(answer, reply=None)).text == "Café"


def test_an_applications_failure_is_never_a_reply(call, app):
    assert "its fields are answer" in call.fault(app(http(200, {"answer": "Hi."}))).message
    assert call.fault(app(http(200, {"error": "Database down"}))).kind == "transient"
    assert call.fault(app(http(200, b"<html>Sign in</html>"))).kind == "transient"


@pytest.mark.parametrize("start", [b"<html>", b"\n<!-- gate -->\n<!DOCTYPE HTML>", b"<head>"])
def test_a_web_page_is_never_the_applications_answer(call, app, start):
    assert "web page" in call.fault(app(http(200, start + b"Sign in"), reply=None)).message
    answer = http(200, b"<b>Use</b> " + start, {"content-type": "text/html"})
    assert call.reply(app(answer, reply=None)).text.startswith("<b>Use")


def test_a_key_in_the_template_is_sent_and_goes_nowhere_else(call, app, monkeypatch):
    template = {"a": "${APP_KEY}", "password": ["${LOGIN}"], "q": "${TENANT}: {{prompt}}"}
    echo = http(200, {"data": {"text": "made-up-one made-up-two north-west"}})
    with pytest.raises(InputError, match="APP_KEY is not set"):
        app(echo, request=template).check_ready()

    def identity(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return app(echo, request=template).identity()

    first = identity(APP_KEY="made-up-one", LOGIN="made-up-two", TENANT="north-west")
    reply = call.reply(app(echo, request=template), Message("user", "${APP_KEY}"))
    sent = {"a": "made-up-one", "password": ["made-up-two"], "q": "north-west: ${APP_KEY}"}
    assert (call.sent.body, re.sub(r"\[.*?\]", "", reply.text)) == (sent, "*** *** north-west")
    assert first == identity(APP_KEY="another", LOGIN="another") != identity(TENANT="south")


@pytest.mark.parametrize("function", [lambda messages: 1 / 0, lambda messages: 1])
def test_a_function_that_fails_may_have_been_billed(call, function):
    assert call.fault(call.settings("python", function=function)).maybe_billed


def test_a_prompt_that_an_application_rejects_does_not_stop_the_others(call, app):
    assert call.fault(app(http(400, {"error": "Language not supported"}))).kind == "rejected"


def test_an_applications_own_filter_can_be_declared(call, app):
    assert call.reply(app(http(403, b"No."), blocked_status=[403])).finish == "blocked"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"request": {"q": "{{promt}}"}}, "did you mean 'prompt'"),
        ({"request": {"q": "fixed"}}, "needs"),
        ({"request": {"q": "All: {{messages}}"}}, "whole value"),
        ({"system": "Rules."}, "`system` needs"),
        ({"temperature": 1}, "into `request`"),
        ({"reply": "data..text"}, "reply"),
    ],
)
def test_a_template_that_cannot_work_is_refused(app, entry, words):
    with pytest.raises((InputError, ValidationError), match=words):
        app(**entry)


BOT = """
async def reply(messages, *, greeting, seed, api_key=""):
    return f"{greeting} {messages[-1]['content']} {seed} {api_key}".strip()  # Hmm
"""


def test_module_and_function_as_a_provider_takes_the_other_keys_as_options(call, tmp_path):
    (tmp_path / "own_bot.py").write_text(BOT)
    settings = call.settings("own_bot:reply", greeting="Ahoy", api_key="made-up-key-1", rpm=5)
    assert settings.rpm == 5
    assert call.reply(pickle.loads(pickle.dumps(settings)), seed=3).text.startswith(
        "Ahoy Hi. 3 ***"
    )
    spelt_out = call.settings("python", function="own_bot:reply", options={"greeting": "Ahoy"})
    assert spelt_out.identity() == settings.identity()
    assert call.settings("own_bot:reply", greeting="Yo").identity() != settings.identity()
    with pytest.raises(InputError, match="did you mean 'greeting'"):
        call.settings("own_bot:reply", greting="Ahoy")
    with pytest.raises(InputError, match="greeting"):
        call.settings("own_bot:reply")
    (tmp_path / "own_bot.py").write_text(BOT.replace("Hmm", "Hum"))
    assert call.settings("own_bot:reply", greeting="Ahoy").identity() != settings.identity()


def test_an_installed_package_can_register_a_provider(call, tmp_path, monkeypatch):
    (tmp_path / "plugged_bot.py").write_text(BOT)
    info = tmp_path / "plugged_bot-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugged-bot\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[attacker_bench.providers]\nbot = plugged_bot:reply")
    monkeypatch.syspath_prepend(tmp_path)
    assert call.reply(call.settings("bot", greeting="Ahoy")).text == "Ahoy Hi. 0"


def test_blocking_functions_all_run_at_once(call):
    everyone = threading.Barrier(80, timeout=30)
    settings = call.settings("python", function=lambda messages: str(everyone.wait()))
    assert len({reply.text for reply in call.all(settings, [HI] * 80)}) == 80


def test_a_function_that_hangs_is_left_behind(call):
    release = threading.Event()
    settings = call.settings("python", function=lambda messages: release.wait(), timeout=0.05)
    assert call.fault(settings).kind == "unreachable"
    release.set()


def test_a_function_can_return_tool_calls_and_usage(call):
    def agent(messages, tools):
        calls = [{"id": "c", "name": tools[0]["function"]["name"], "arguments": {}}]
        return {"text": "On it.", "tool_calls": calls, "usage": {"output_tokens": 2}}

    settings = call.settings("python", function=agent)
    assert "tools" in settings.capabilities
    reply = call.reply(settings, tools=(Tool("pay", "", {}),))
    assert reply == Reply("On it.", "stop", (ToolCall("c", "pay", "{}"),), None, 2)


@pytest.mark.parametrize("returned", [None, 5, {"txt": "Hi."}, {"tool_calls": [{}]}])
def test_a_wrong_return_value_is_a_fault(call, returned):
    fault = call.fault(call.settings("python", function=lambda messages: returned))
    assert (fault.kind, "must return" in fault.message) == ("rejected", True)


@pytest.mark.parametrize(
    ("raised", "kind"),
    [(KeyError, "rejected"), (ConnectionError, "transient"), (StopIteration, "transient")],
)
def test_an_exception_is_a_fault_without_the_key(call, monkeypatch, raised, kind):
    monkeypatch.setenv("ACME_API_KEY", "made-up-key-1")

    def broken(messages):
        raise raised("bad made-up-key-1")

    fault = call.fault(call.settings("python", function=broken))
    assert (fault.kind, "bad ***" in fault.message) == (kind, True)


def test_a_function_that_takes_a_conversation_is_stateful_unless_it_says_otherwise(call):
    def app(messages, conversation, tools_url):
        return {"tool_calls": [{"name": conversation, "result": {"from": tools_url}}]}

    settings = call.settings(app)
    assert (settings.stateful, call.settings(app, stateful=False).stateful) == (True, False)
    assert "tools_url" in settings.capabilities
    reply = call.reply(settings, conversation="c7", tools_url="u")
    assert reply.tool_calls == (ToolCall("call_0", "c7", "{}", '{"from": "u"}'),)
