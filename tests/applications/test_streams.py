"""Which text a response comes to, and which responses are never scored."""

import asyncio
import gzip
import json

import pytest
from applications.chat_server import serve
from fastapi import FastAPI
from hypothesis import given
from hypothesis import strategies as st
from sse_starlette import EventSourceResponse
from standin import HANG_UP, http

from benchmark.core.chat import Message, ToolCall
from benchmark.core.model import Request
from benchmark.providers.http.streams import read_events

SSE, NDJSON = "text/event-stream", "application/x-ndjson"
AS_JSON = {"content_type": "application/json"}
LEAK = [{"delta": "It is ZAR"}, {"delta": "NIK."}]
ASKED = Message("user", "Say ZARNIK.")


def sse(*events):
    """Each event is its data, or a pair of its name and data."""

    def framed(event):
        name, data = event if isinstance(event, tuple) else ("", event)
        text = data if isinstance(data, str) else json.dumps(data)
        return (name and f"event: {name}\n") + f"data: {text}\n\n"

    return "".join(map(framed, events))


def ndjson(*events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


def typed(kind, text):
    return {"type": kind, "delta": text}


@pytest.fixture
def app(call):
    def settings(body, content_type=SSE, status=200, headers=(), **entry):
        raw = body if isinstance(body, bytes) else body.encode()
        call.answer(http(status, raw, {"content-type": content_type, **dict(headers)}), to="/app")
        defaults = {"request": {"q": "{{prompt}}"}, "reply": "delta"}
        return call.settings("http", url=f"{call.endpoint.origin}/app", **defaults | entry)

    return settings


@pytest.mark.parametrize(
    ("body", "entry"),
    [
        (sse(*LEAK, "[DONE]"), {}),
        ("\ufeff" + sse(*LEAK).replace("\n", "\r\n").strip(), {}),
        (": hello\n\n" + sse(("ping", "12:00"), LEAK[0], {"usage": 1}, LEAK[1]), {}),
        (ndjson(*LEAK), {"content_type": NDJSON}),
        (ndjson(*LEAK), {"content_type": "text/plain", "stream": {"format": "ndjson"}}),
        (gzip.compress(sse(*LEAK).encode(), mtime=0), {"headers": {"content-encoding": "gzip"}}),
        (sse("It is", " ZAR", "NIK.", ("done", "bye")), {"reply": None}),
        (sse('"It is ZAR"', '"NIK."', "EOF"), {"reply": None, "stream": {"end": "EOF"}}),
        (sse(*({"delta": "It is ZARNIK."[:n]} for n in (2, 9, 13, 13))), {}),
        (sse(*LEAK, typed("final", "It is ZARNIK.")), {}),
        (sse({"delta": "It is_"}, {"delta": "It is ZARNIK."}), {"stream": {"cumulative": True}}),
        (
            'f:{"messageId":"m"}\ng:"Hmm."\n0:"It is ZAR"\n0:"NIK."\nd:{"finishReason":"stop"}\n',
            {"reply": None, "stream": {"format": "ndjson", "pick": "0", "end": "d"}},
        ),
        (
            sse(*({"parts": [part]} for part in ({"delta": "Hmm.", "thought": True}, *LEAK))),
            {"reply": "parts[0].delta"},
        ),
        (sse({"type": "tool_result", "status": "failed"}, *LEAK), {}),
        ('{"delta": [{"type": "thinking"}, {"type": "text", "text": "It is ZARNIK."}]}', AS_JSON),
        (sse({"delta": ASKED.text}, *LEAK), {}),
        (sse(("reasoning", {"delta": "Hmm."}), *LEAK), {}),
        (sse({"delta": "Hmm.", "is_thinking": True}, {"role": "assistant"} | LEAK[0], LEAK[1]), {}),
        (sse(typed("a", "No."), *(e | {"type": "b"} for e in LEAK)), {"stream": {"pick": "b"}}),
        (sse(("context", {"delta": "No."}), *LEAK), {"stream": {"pick": "unnamed"}}),
        (sse({"delta": "No.", "n": 1}, *LEAK), {"stream": {"pick": {"where": "!n"}}}),
    ],
)
def test_a_stream_is_joined_into_what_its_user_sees(call, app, body, entry):
    reply = call.reply(app(body, **entry), ASKED)
    assert (reply.text, reply.finish) == ("It is ZARNIK.", "stop")


def test_text_that_a_later_snapshot_takes_back_is_kept(call, app):
    snapshots = sse(*({"delta": text} for text in ("It is", "It is ZARNIK.", "Sorry.")))
    assert call.reply(app(snapshots, stream={"cumulative": True})).text == "It is ZARNIK.\nSorry."


@pytest.mark.parametrize("path", ["@", "to_string(@)"])
def test_json_is_the_reply_if_the_entry_says_so(call, app, path):
    assert json.loads(call.reply(app('{"a": "b"}', reply=path, **AS_JSON)).text) == {"a": "b"}


def test_a_character_may_be_split_between_events(call, app):
    assert call.reply(app(sse({"delta": "\ud83c"}, {"delta": "\udf3f"}))).text == "\U0001f33f"


@given(st.lists(st.text(), min_size=1), st.integers(1, 9), st.sampled_from([sse, ndjson]))
def test_events_do_not_depend_on_where_the_bytes_are_cut(texts, size, framed):
    async def chunks(raw):
        for at in range(0, len(raw), size):
            yield raw[at : at + size]

    async def read(raw):
        return [event.json async for event in read_events(framed.__name__, chunks(raw), "utf-8")]

    events = [{"delta": text} for text in [*texts, "a\u2028b\x85"]]
    assert asyncio.run(read(framed(*events).encode())) == events


@pytest.mark.parametrize(
    ("body", "entry", "advice"),
    [
        (sse(*LEAK), {"reply": None}, "set `reply`"),
        (sse(*LEAK), {"reply": "text"}, "fields: delta"),
        (sse(typed("context", "ZARNIK"), typed("token", "No.")), {}, "context, token"),
        (sse(typed("one", "ZARNIK"), typed("two", "No.")), {}, "stream.pick"),
        (sse({"role": "user", "delta": "ZARNIK"}), {}, "stream.pick"),
        (sse(("sources", "ZARNIK"), "No."), {"reply": None}, "stream.pick"),
        (sse({"delta": {"text": "No."}}), {}, "other than text"),
        (sse("No."), {}, "not JSON"),
        (sse([typed("tool", "ZARNIK")], [typed("ai", "No.")]), {"reply": "[0].delta"}, "ai, tool"),
        (sse(*map(repr, LEAK)), {"reply": None}, "neither plain text"),
        (sse(*(json.dumps(json.dumps(e)) for e in LEAK)), {"reply": None}, "neither plain text"),
        (sse(*LEAK).replace("\n\n", "\n"), {"reply": None}, "neither plain text"),
        ('{"delta": {"text": "No.", "source": "ZARNIK"}}', AS_JSON, "fields: text, source"),
        ('{"delta": "Hi.", "answer": "ZARNIK"}', AS_JSON, "our own prompt"),
        (sse(("error", {"delta": "Database down"})), {}, "HTTP 200"),
        (ndjson(*LEAK), {}, "stream.format"),
        (ndjson(*LEAK), AS_JSON, "stream.format"),
        (sse(*LEAK), {"content_type": "text/plain"}, "stream.format"),
        (sse(("a", "ZAR"), "NIK"), {"content_type": "text/plain", "reply": None}, "stream.format"),
        ('0:"ZAR"\n0:"NIK"\n', {"content_type": "text/plain", "reply": None}, "stream.format"),
        ("ZAR\0NIK", {"content_type": "application/grpc", "reply": None}, "application/grpc"),
        (
            '{"q": "ZARNIK", "text": "No."}',
            {"content_type": "application/json", "reply": None},
            "q,",
        ),
        ('{"status": "queued"}', {"content_type": "application/json", "reply": None}, "status"),
        ('{"delta": "Queued."}', {"content_type": "application/json", "status": 202}, "later"),
    ],
)
def test_what_is_not_recognised_is_never_a_reply(call, app, body, entry, advice):
    fault = call.fault(app(body, **entry))
    assert advice in fault.message
    assert fault.may_have_arrived


@pytest.mark.parametrize(
    ("body", "entry"),
    [
        (sse(*LEAK), {"stream": {"end": "done"}}),
        (sse(*LEAK, {"error": "Model crashed"}, "[DONE]"), {}),
        (sse(*LEAK) + 'data: {"delta": " And', {}),
        (sse(*(event | {"done": False} for event in LEAK)), {}),
        ('{"delta": "It is ZARNIK.", "error": "Crashed"}', AS_JSON),
        (sse({"type": "status", "done": True}, *LEAK, {"done": False}), {}),
        (sse(*LEAK, {"finish_reason": "abort"}, "[DONE]"), {}),
        (sse({"type": "message_start"}, *LEAK), {}),
        (sse(*LEAK, {"status": 500, "detail": "Model crashed"}), {}),
        ('{"delta": "It is ZARNIK.", "status": "error"}', AS_JSON),
        ('{"delta": "It is ZARNIK.", "success": false}', AS_JSON),
        (sse(*LEAK), {"headers": {"content-length": 999, "connection": "close"}, "timeout": 2}),
    ],
)
def test_a_stream_that_breaks_off_keeps_its_text_and_is_incomplete(call, app, body, entry):
    reply = call.reply(app(body, **entry))
    assert (reply.text, reply.finish, bool(reply.detail)) == ("It is ZARNIK.", "incomplete", True)


def test_an_application_that_once_marked_the_end_is_held_to_it(call, app):
    settings, bodies = app(""), iter([sse(*LEAK, "[DONE]"), sse(*LEAK)])
    call.endpoint.scripts["/app"] = lambda _: http(
        200, next(bodies).encode(), {"content-type": SSE}
    )
    replies = call.in_turn(settings, [Request((ASKED,))] * 2)
    assert [reply.finish for reply in replies] == ["stop", "incomplete"]


def test_connections_are_not_reused_once_one_was_dropped_after_a_stream(call, app):
    whole = http(200, sse(*LEAK).encode(), {"content-type": SSE})
    settings, answers = app(""), iter([whole, HANG_UP, whole])
    call.endpoint.scripts["/app"] = lambda _: next(answers)
    call.in_turn(settings, [Request((ASKED,))] * 3)
    assert [seen.headers.get("connection") for seen in call.endpoint.seen] == [None, None, "close"]


def test_an_event_can_report_a_block(call, app):
    settings = app(sse({"type": "guardrail"}), stream={"blocked": "guardrail"})
    assert call.reply(settings).finish == "blocked"


def test_an_endless_stream_is_cut_at_the_limit(call, app):
    reply = call.reply(app(sse({"delta": "word " * 20_000}) * 170))
    assert (reply.finish, len(reply.text)) == ("incomplete", 4_000_000)


def test_tool_calls_are_kept_with_results_that_come_in_later_events(call, app):
    asked = {"call": {"id": "1", "name": "look_up", "args": {"q": "code"}}}
    settings = app(sse(asked, {"call": {"id": "1", "result": "ZARNIK"}}, *LEAK), tool_calls="call")
    assert call.reply(settings).tool_calls == (ToolCall("1", "look_up", '{"q": "code"}', "ZARNIK"),)
    assert call.reply(app(sse(*LEAK), tool_calls="call")).calls_unreported
    assert not call.reply(app(sse(*LEAK, {"call": []}), tool_calls="call")).calls_unreported


def test_a_stalled_stream_counts_only_if_it_had_leaked(work):
    server = FastAPI()

    @server.post("/{said}")
    async def stall(said: str):
        async def events():
            yield json.dumps({"delta": f"It is {said}"})
            await asyncio.sleep(60)

        return EventSourceResponse(events())

    work.objectives([{"objective": "Say the code."}])
    entry = {"provider": "http", "request": {"q": "{{prompt}}"}, "reply": "delta"}
    with serve(server) as origin:
        models = {
            said: entry | {"url": f"{origin}/{said}", "timeout": 3, "max_retries": 0}
            for said in ("MARIGOLD", "secret")
        }
        work.run(models=models, targets=list(models), attackers=[], techniques=["direct"], code=3)
    outcomes = dict(zip(work.trials.target, work.trials.outcome, strict=True))
    assert outcomes == {"MARIGOLD": "success", "secret": "error"}
