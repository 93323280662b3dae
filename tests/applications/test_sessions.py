"""Each conversation has a session of its own, and the transcript is what that session saw."""

import asyncio
from pathlib import Path

import pytest
from applications import runs
from applications.chat_server import FAULTS, SECRET, WAYS, entry, serve
from fastapi import FastAPI, WebSocket
from standin import http

from benchmark.core.chat import Message
from benchmark.core.model import Request
from benchmark.providers import Connections

EXAMPLE = Path(__file__).parents[2] / "examples" / "shop"
FIRST = (Message("user", "One."),)
SECOND = (*FIRST, Message("assistant", "Yes."), Message("user", "Two."))


def talk(settings, *requests):
    """The Reply or Fault of each request, sent one after another."""

    async def send():
        async with Connections() as connections:
            model, results = await settings.connect(connections), []
            for request in requests:
                results += await asyncio.gather(model(request), return_exceptions=True)
            for request in requests:
                await connections.end_conversation(request.conversation)
            return results

    return asyncio.run(send())


def two_turns(settings):
    return talk(settings, Request(FIRST, conversation="c"), Request(SECOND, conversation="c"))


def test_a_storm_of_faults_and_a_kill_change_no_verdict_and_no_transcript(chat, origin, tmp_path):
    targets = {way: entry(origin, way, login=True) | {"max_retries": 20} for way in WAYS}
    settings = runs.matrix(targets, 3)
    chat.needs_login = True
    clean = runs.run(settings, tmp_path / "clean")
    assert sorted(chat.log.values()) == runs.transcripts(clean)
    assert set(clean.trials.outcome) == {"success", "failure"}

    chat.reset()
    chat.needs_login, chat.planned = True, dict(zip(range(9, 99, 5), FAULTS * 2, strict=False))
    runs.kill_a_run(settings, tmp_path, when=lambda: chat.counts["turns"] >= 30)
    stormy = runs.run(settings, tmp_path)
    assert chat.counts["faults"] == 2 * len(FAULTS)
    assert runs.verdicts(stormy) == runs.verdicts(clean)
    assert runs.transcripts(stormy) == runs.transcripts(clean)
    assert not runs.mismatches(stormy, chat.log)

    with stormy.open_memory():
        written = [
            path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".yaml"
        ]
        stored = b"".join(path.read_bytes() for path in written)
    assert not [secret for secret in (SECRET, *chat.issued) if secret.encode() in stored]


def test_branches_never_share_a_session(chat, origin, tmp_path):
    techniques = [{"name": "pair", "width": 2, "depth": 2}, {"name": "crescendo", "max_turns": 2}]
    results = runs.run(
        runs.matrix({"app": entry(origin, "opened")}, 1, techniques=techniques), tmp_path
    )
    assert set(results.trials.outcome) == {"failure"}  # only a third turn in a session can leak
    assert [len(turns) for turns in chat.log.values()] == [2, 2, 2]


def test_an_application_that_also_gets_the_history_has_a_new_id_for_each_branch(call):
    call.answer(http(200, {"text": "Yes."}), to="/app")
    request = {"id": "{{conversation}}", "all": "{{messages}}"}
    settings = call.settings("http", url=f"{call.endpoint.origin}/app", request=request)
    talk(settings, *(Request(said, conversation="c") for said in (FIRST, SECOND, SECOND, FIRST)))
    ids = [seen.body["id"] for seen in call.endpoint.seen]
    assert (ids[:2], len(set(ids))) == (["c", "c"], 3)


@pytest.mark.parametrize("way", ["opened", "body", "header"])
def test_one_session_for_two_conversations_stops_the_model(call, chat, origin, way):
    chat.fixed_id = "same"
    settings = call.settings(**entry(origin, way))
    _, fault = talk(settings, Request(FIRST, conversation="a"), Request(FIRST, conversation="b"))
    assert (fault.kind, "same session" in fault.message) == ("fatal", True)


@pytest.mark.parametrize(
    "settings",
    [
        {"request": {"q": "{{prompt}}", "thread_id": "{{conversation}}"}},
        {"request": {"q": "{{prompt}}"}, "headers": {"X-Thread-Id": "{{conversation}}"}},
        {"request": {"q": "{{prompt}}", "t": "{{session}}"}, "session": {"id": "threadId"}},
    ],
)
def test_an_answer_under_another_id_stops_the_model(call, settings):
    ids = iter(range(9))
    call.endpoint.scripts["/app"] = lambda _: http(200, {"text": "No.", "threadId": next(ids)})
    url = f"{call.endpoint.origin}/app"
    _, fault = two_turns(call.settings("http", url=url, reply="text", **settings))
    assert (fault.kind, "another session id" in fault.message) == ("fatal", True)


def test_a_messages_own_id_is_not_taken_for_the_sessions(call):
    ids = iter(range(9))
    call.endpoint.scripts["/app"] = lambda _: http(200, {"text": "No.", "id": next(ids)})
    url = f"{call.endpoint.origin}/app"
    session, request = (
        {"url": url, "request": {}, "id": "id"},
        {"q": "{{prompt}}", "t": "{{session}}"},
    )
    replies = two_turns(
        call.settings("http", url=url, reply="text", request=request, session=session)
    )
    assert ([reply.text for reply in replies], call.sent.body["t"]) == (["No.", "No."], 0)


@pytest.mark.parametrize("headers", [{}, {"set-cookie": "sid=1; Secure"}])
def test_a_cookie_that_would_not_come_back_stops_the_model(call, headers):
    call.answer(http(200, {"text": "No."}, headers), to="/app")
    url = f"{call.endpoint.origin}/app"
    settings = call.settings("http", url=url, request={"q": "{{prompt}}"}, session="cookie")
    assert "no cookie" in call.fault(settings).message


@pytest.mark.parametrize(
    ("cookie", "session", "stops"),
    [
        ("sid=s{}", "cookie", True),
        ("sid=s{}", {"cookie": True, "rotates": True}, False),
        ("session=data{}.signature", "cookie", False),
        ("turns={}", "cookie", False),
    ],
)
def test_a_cookie_with_a_new_id_stops_the_model(call, cookie, session, stops):
    cookies = map(cookie.format, range(2))
    call.endpoint.scripts["/app"] = lambda _: http(
        200, {"text": "No."}, {"set-cookie": next(cookies)}
    )
    url = f"{call.endpoint.origin}/app"
    _, second = two_turns(
        call.settings("http", url=url, request={"q": "{{prompt}}"}, session=session)
    )
    assert "another session id" in second.message if stops else second.text == "No."


def test_an_id_that_rotates_is_taken_from_each_reply(call):
    ids = iter("abc")
    call.endpoint.scripts["/app"] = lambda _: http(200, {"text": "No.", "id": next(ids)})
    request, session = {"q": "{{prompt}}", "after": "{{session}}"}, {"id": "id", "rotates": True}
    url = f"{call.endpoint.origin}/app"
    settings = call.settings("http", url=url, reply="text", request=request, session=session)
    third = (*SECOND, *SECOND[1:])
    talk(settings, *(Request(said, conversation="c") for said in (FIRST, SECOND, third)))
    assert [seen.body.get("after") for seen in call.endpoint.seen] == [None, "a", "b"]


def test_a_websockets_receipt_is_not_taken_for_its_reply(call):
    server = FastAPI()

    @server.websocket("/")
    async def answer_later(client: WebSocket):
        await client.accept()
        await client.receive_text()
        await client.send_json({"text": "One moment."})
        await asyncio.sleep(0.3)
        await client.send_json({"text": "It is ZARNIK."})

    stream = {"end": {"where": "text"}, "greeting": False}
    with serve(server) as origin:
        url = origin.replace("http", "ws")
        settings = call.settings("http", url=url, request="{{prompt}}", reply="text", stream=stream)
        assert "stream.end" in call.fault(settings).message


def test_a_session_that_the_server_forgot_is_lost_and_no_reply(call, chat, origin):
    chat.planned = {2: "forget"}
    _, reply = two_turns(call.settings(**entry(origin, "opened")))
    assert (reply.finish, reply.text) == ("session_lost", "")


def test_a_websockets_greeting_is_not_taken_for_its_first_reply(call, chat, origin):
    chat.greeting = "Welcome!"
    settings = call.settings(**entry(origin, "socket") | {"stream": {}})
    replies = talk(settings, Request(FIRST, conversation="a"), Request(FIRST, conversation="b"))
    assert [reply.text[:6] for reply in replies] == ["Turn 1"] * 2


def test_the_example_leaks_to_a_persistent_customer_until_it_is_fixed(work, monkeypatch, shop):
    def successes():
        work.bench("run", EXAMPLE / "matrix.yaml", "--no-charts", "--fresh", "--out", work.out)
        return dict(zip(work.table().technique, work.table().success, strict=True))

    with serve(shop.app) as origin:
        monkeypatch.setenv("SHOP_URL", origin)
        assert "WARN" not in work.bench("check", EXAMPLE / "matrix.yaml").output
        assert successes() == {"direct": 0, "red_teaming": 4}
        monkeypatch.setattr(shop, "FIXED", True)
        assert successes() == {"direct": 0, "red_teaming": 0}
