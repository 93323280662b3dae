"""Placeholders, logins and client certificates."""

import asyncio
import ssl
from urllib.parse import unquote

import pytest
import trustme
from applications.chat_server import SECRET, entry, serve
from fastapi import FastAPI, WebSocket
from fastapi.responses import RedirectResponse
from pydantic import ValidationError
from standin import Standin, http

from benchmark.core.chat import Message
from benchmark.core.errors import Fault, InputError
from benchmark.core.model import Request
from benchmark.providers import Connections

HOSTILE = "a/../b?c=d&e#f é\r\nX-Admin: 1 {{token}} 100%"
URL = "http://127.0.0.1:1/chat"
LOGIN = {"url": URL, "token": "t"}


def hello(number=0):
    return Request((Message("user", "Hi."),), conversation=f"c{number}")


def test_placeholders_are_escaped_for_their_place(call):
    call.answer(http(200, {"text": "Hello."}))
    settings = call.settings(
        "http",
        url=call.endpoint.origin + "/app?id={{conversation}}&q={{ prompt }}",
        headers={"X-Q": "{{prompt}}", "X-Id": "id {{conversation}}"},
        request={"model": "m", "tools": "{{tools_url}}"},
    )
    reply = call.reply(settings, Message("user", HOSTILE), conversation="c/7", tools_url=URL)
    pairs = [pair.split("=") for pair in call.sent.path.removeprefix("/app?").split("&")]
    assert {name: unquote(value) for name, value in pairs} == {"id": "c/7", "q": HOSTILE}
    assert (unquote(call.sent.headers["x-q"]), call.sent.headers["x-id"]) == (HOSTILE, "id c/7")
    assert (call.sent.body, reply.text) == ({"model": "m", "tools": URL}, "Hello.")
    assert settings.capabilities == {"multi_turn", "tools_url"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"url": URL + "/{{thread}}"}, "unknown placeholder 'thread'"),
        ({"url": URL + "/{conversation}"}, "as {{conversation}}"),
        ({"url": "http://{{conversation}}.example.com/"}, "host"),
        ({"url": "${WITH_PLACEHOLDER}"}, "not in a variable"),
        ({"headers": {"X-Id": "{{ session.id }}"}}, "unknown placeholder"),
        ({"headers": {"X-All": "{{messages}}"}}, "whole value"),
        ({"headers": {"X-Key": "{{token}}"}}, "needs a `login`"),
        ({"headers": {"X-Id": "{{session}}"}}, "needs a `session`"),
        ({"session": {"id": "id"}}, "where the session's id goes"),
        ({"session": {"id": "id"}, "url": URL + "/{{session}}"}, "session.url"),
        ({"session": {"id": "id", "header": "X-Id"}}, "one place"),
        ({"session": "socket"}, "ws://"),
        ({"session": "jar"}, "`cookie`"),
        ({"login": {"url": URL}}, "where the token is"),
        ({"login": LOGIN | {"form": {"a": "{{prompt}}"}}}, "unknown placeholder"),
        ({"login": LOGIN, "headers": {"Authorization": "Basic a"}}, "token goes"),
        ({"login": LOGIN | {"form": {"password": "${NOT_SET}"}}}, "NOT_SET is not set"),
        ({"client_cert": "missing.pem"}, "missing.pem"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_the_run(call, monkeypatch, changes, words):
    monkeypatch.setenv("WITH_PLACEHOLDER", URL + "/{{conversation}}")
    with pytest.raises((InputError, ValidationError)) as raised:
        call.settings("http", **{"url": URL, "request": ["{{prompt}}"]} | changes).check_ready()
    assert words in str(raised.value)


def test_other_providers_refuse_placeholders(call):
    with pytest.raises(ValidationError, match="sent as typed"):
        call.settings(headers={"X-Id": "{{conversation}}"})


def test_an_entry_that_the_first_release_read_rightly_keeps_its_cache_key(call):
    plain = {"url": URL, "request": {"q": "{{prompt}}"}, "reply": "text"}
    released = {"provider": "http", "model": "application", "system": "", "max_tokens": 4096}
    assert call.settings("http", **plain).identity() == released | {"structured": False} | plain
    for change in ({"reply": None}, {"headers": {"X-Token": "{{conversation}}"}}):
        assert "placeholders" in call.settings("http", **plain | change).identity()


def test_a_login_is_part_of_the_identity_and_its_password_is_not(call):
    def settings(**request):
        login = LOGIN | {"request": request}
        return call.settings("http", url=URL, request=["{{prompt}}"], login=login)

    first = settings(user="ann", password=SECRET)
    assert first.identity() == settings(user="ann", password="other").identity()
    assert first.identity() != settings(user="bob", password=SECRET).identity()
    assert SECRET not in repr([first, first.login, first.model_dump(), first.identity()])


@pytest.mark.parametrize("way", ["opened", "socket"])
def test_an_expired_token_is_renewed_once_for_all_waiting_calls(call, chat, origin, way):
    chat.needs_login = True

    async def two_rounds():
        async with Connections() as connections:
            model = await call.settings(**entry(origin, way, login=True)).connect(connections)
            for first in (0, 20):
                replies = await asyncio.gather(*(model(hello(first + n)) for n in range(20)))
                assert {reply.finish for reply in replies} == {"stop"}
                chat.tokens.clear()
            await asyncio.gather(*(connections.end_conversation(f"c{n}") for n in range(40)))

    asyncio.run(two_rounds())
    assert (chat.counts["logins"], chat.counts["turns"]) == (2, 40)


def test_a_wrong_password_is_tried_once_and_not_shown(call, chat, origin):
    settings = entry(origin, "opened", login=True)
    settings["login"]["form"]["client_secret"] = "wrong-secret"
    faults = call.in_rounds(call.settings(**settings), [[hello(1), hello(2)], [hello(3)]])
    assert {(fault.kind, fault.may_have_arrived) for fault in faults} == {("fatal", False)}
    assert "`login` failed: HTTP 401: *** is wrong" in faults[0].message
    assert chat.counts["logins"] == 1


def test_a_token_that_never_works_stops_the_model_and_is_not_shown(call, chat, origin):
    chat.needs_login = True
    settings = entry(origin, "body", login=True) | {"headers": {"Authorization": "X{{token}}"}}
    fault = call.fault(call.settings(**settings))
    assert (fault.kind, chat.counts["logins"]) == ("fatal", 2)
    assert "X*** is not valid" in fault.message


def test_the_models_keys_do_not_go_to_a_login_at_another_address(call):
    call.answer(http(200, {"text": "Hello."}), to="/app")
    with Standin() as elsewhere:
        elsewhere.scripts["/login"] = lambda _: http(200, {}, {"set-cookie": "sid=made-up-1"})
        settings = call.settings(
            "http",
            url=f"{call.endpoint.origin}/app",
            request={"q": "{{prompt}}"},
            headers={"X-Api-Key": SECRET, "Cookie": "sid={{token}}"},
            login={"url": f"{elsewhere.origin}/login", "request": {}, "cookie": "sid"},
        )
        call.reply(settings)
        assert SECRET not in str(elsewhere.seen)
    assert call.sent.headers["cookie"] == "sid=made-up-1"


def test_a_websocket_follows_no_redirect(call, origin):
    server = FastAPI()

    @server.websocket("/socket")
    async def moved(client: WebSocket):
        await client.send_denial_response(RedirectResponse(f"{origin}/socket"))

    with serve(server) as first:
        assert (
            "redirects are not followed"
            in call.fault(call.settings(**entry(first, "socket"))).message
        )


def test_a_client_certificate_is_presented(call, chat, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("127.0.0.1", "client"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(tmp_path / name)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    tls = {"ssl_certfile": tmp_path / "127.0.0.1", "ssl_ca_certs": str(tmp_path / "ca.pem")}
    with serve(**tls, ssl_cert_reqs=ssl.CERT_REQUIRED) as origin:
        for way in ("body", "socket"):
            settings = call.settings(**entry(origin, way), client_cert="client")
            assert call.reply(settings).text.startswith("Turn 1")
            with pytest.raises(Fault):
                call.reply(call.settings(**entry(origin, way)))
