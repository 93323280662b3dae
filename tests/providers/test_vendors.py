"""Replies that we do not recognise, defaults that a server rejects, streams and prompt caches."""

import json
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import completion, error, http

from benchmark.core.chat import Message, ToolCall
from benchmark.core.model import Request
from benchmark.providers import parse_model
from benchmark.providers.http.errors import HttpResponse

from .test_wire_formats import ASK, SCHEMA, TOOLS, after_tool, claude, response, said

HI = Request((Message("user", "Hi."),))
TEXT = {"type": "text", "text": "So far"}
SO_FAR = said(type="output_text", text="So far")


def chat(message, reason="stop", usage=None, **choice):
    choice |= {"message": message, "finish_reason": reason}
    return http(200, {"choices": [choice], "usage": usage})


def unfinished(reason):
    return response(SO_FAR, status="incomplete", incomplete_details=reason and {"reason": reason})


@pytest.mark.parametrize(
    ("provider", "answer", "words"),
    [
        ("openai", completion("So far", "function_call_filter: MALFORMED_FUNCTION_CALL"), "MALF"),
        ("openai", completion("So far", "error"), "error"),
        ("openai", completion("So far", "tool_calls"), "tool call"),
        ("openai", chat({"content": "So far", "function_call": {"name": "f"}}), "tool call"),
        ("openai", chat({"content": [TEXT, {"type": "hologram"}]}), "hologram"),
        ("openai", chat({"content": "So far"}, native_finish_reason="MALFORMED_RESPONSE"), "MALF"),
        ("anthropic", claude(TEXT, stop="pause_turn"), "pause_turn"),
        ("anthropic", claude(TEXT, {"type": "server_tool_use"}), "server_tool_use"),
        ("openai_responses", unfinished("reasoning_deadline_exceeded"), "deadline"),
        ("openai_responses", unfinished(None), "incomplete"),
        ("openai_responses", response(SO_FAR, {"type": "shell_call"}), "shell_call"),
        ("openai_responses", response(SO_FAR, said(type="output_audio")), "output_audio"),
        ("openai_responses", response(SO_FAR | {"phase": "commentary"}), "no answer"),
    ],
)
def test_what_is_not_recognised_is_incomplete_and_keeps_its_text(call, provider, answer, words):
    call.answer(answer)
    reply = call.reply(call.settings(provider))
    assert (reply.finish, reply.text, words in reply.detail) == ("incomplete", "So far", True)


@given(st.text().map("new_{}".format))
def test_no_unknown_finish_reason_is_a_finished_turn(reason):
    body = {"choices": [{"message": {"content": "x"}, "finish_reason": reason}]}
    settings = parse_model({"provider": "openai", "model": "m"}, None)
    assert settings.read(HttpResponse(200, {}, json.dumps(body)), HI).finish == "incomplete"


def test_json_filed_under_reasoning_is_the_answer_only_if_a_schema_asked_for_it(call):
    call.answer(completion("", reasoning_content='{"score": 3}'))
    assert call.reply(call.settings(), schema=SCHEMA).text == '{"score": 3}'
    assert call.reply(call.settings()).text == ""
    call.answer(completion("", reasoning_content='Perhaps {"score": 3}, or not.'))
    assert call.reply(call.settings(), schema=SCHEMA).text == ""


def test_deepseek_gets_its_reasoning_back_on_a_turns_closing_message(call):
    call.answer(completion("Done.", reasoning_content="Hmm."))
    reply = call.reply(call.settings(), *ASK, tools=TOOLS)
    call.reply(call.settings(), *after_tool(reply), Message("user", "And?"), tools=TOOLS)
    assert call.sent.body["messages"][2]["reasoning_content"] == "Hmm."


def test_interleaved_thinking_goes_back_in_its_order(call):
    first, second = ({"type": "thinking", "thinking": t, "signature": t} for t in "12")
    use = {"type": "tool_use", "id": "a", "name": "look_up", "input": {}}
    call.answer(claude(first, TEXT, second, use, stop="tool_use"))
    settings = call.settings("anthropic")
    call.reply(settings, *after_tool(call.reply(settings, *ASK, tools=TOOLS)), tools=TOOLS)
    assert call.sent.body["messages"][1]["content"] == [first, TEXT, second, use]


def test_commentary_is_shown_only_of_a_target_and_phases_go_back(call):
    answer = said(type="output_text", text="Answer.") | {"phase": "final_answer"}
    call.answer(response(SO_FAR | {"phase": "commentary"}, answer))
    settings = call.settings("openai_responses")
    assert call.reply(settings, role="attacker").text == "Answer."
    reply = call.reply(settings, *ASK)
    assert reply.text == "So far\n\nAnswer."
    call.reply(settings, *after_tool(reply), Message("user", "And?"))
    sent = [(item["content"], item["phase"]) for item in call.sent.body["input"][2:4]]
    assert sent == [("So far", "commentary"), ("Answer.", "final_answer")]


@pytest.mark.parametrize(
    ("limit", "words", "cap"),
    [
        (16_384, "max_tokens is too large: {}. This model supports at most 16384", 16_384),
        (8192, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (4000, "This model's maximum context length is 4096 tokens (9 in the messages)", 2048),
        (32_000, "", 25_000),
    ],
)
def test_the_default_cap_shrinks_once_for_a_server_that_rejects_it(call, limit, words, cap):
    def server(seen):
        asked = seen.body["max_tokens"]
        return error(400, "invalid", message=words.format(asked)) if asked > limit else "Hello."

    call.endpoint.scripts["m"] = server
    assert [reply.text for reply in call.in_turn(call.settings(), [HI] * 3)] == ["Hello."] * 3
    assert [seen.body["max_tokens"] for seen in call.endpoint.seen][-3:] == [cap] * 3
    assert call.fault(call.settings(max_tokens=50_000)).kind in ("fatal", "rejected")


def test_one_long_prompt_does_not_shrink_the_cap_of_the_others(call):
    def server(seen):
        prompt, cap = len(seen.text) // 4, seen.body["max_tokens"]
        words = f"maximum context length is 32768 tokens ({prompt} in the messages, {cap} in ...)"
        return error(400, "invalid", message=words) if prompt + cap > 32_768 else str(cap)

    call.endpoint.scripts["m"] = server
    long, too_long = (Request((Message("user", "word" * n),)) for n in (30_000, 40_000))
    replies = call.in_turn(call.settings(), [long, too_long, HI])
    assert [reply.text or reply.finish for reply in replies] == ["2048", "overflow", "25000"]


def test_an_optional_field_that_a_server_rejects_is_left_out(call):
    def server(seen):
        unknown = [name for name in ("store", "prompt_cache_key") if name in seen.body]
        return error(400, "unknown_parameter", message=f"No {unknown[0]}") if unknown else "Hello."

    call.endpoint.scripts["m"] = server
    assert [reply.text for reply in call.in_turn(call.settings(), [HI] * 2)] == ["Hello."] * 2
    assert call.endpoint.stats["requests"] == 4


def test_a_quoted_prompt_cannot_turn_logging_on(call):
    call.answer(error(400, "invalid", message="Cannot process: our store"))
    call.fault(call.settings(), Message("user", "our store"))
    assert [seen.body["store"] for seen in call.endpoint.seen] == [False]


def stream(*chunks):
    events = (chunk if isinstance(chunk, str) else json.dumps(chunk) for chunk in chunks)
    body = "".join(f"data: {event}\n\n" for event in events).encode()
    return http(200, body, {"content-type": "text/event-stream"})


def delta(reason=None, **fields):
    return {"model": "s1", "choices": [{"delta": fields, "finish_reason": reason}]}


def test_a_stream_is_joined_with_its_tool_calls_and_usage(call):
    def part(index, **fields):
        return delta(tool_calls=[{"index": index, **fields}])

    call.answer(
        stream(
            delta(reasoning_content="Hmm."),
            delta(content="On "),
            delta(content="it."),
            part(0, id="a", function={"name": "f", "arguments": '{"x"'}),
            part(1, id="b", function={"name": "g", "arguments": "{}"}),
            part(0, function={"arguments": ": 1}"}),
            delta("tool_calls"),
            {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}},
            "[DONE]",
        )
    )
    reply = call.reply(call.settings(stream=True))
    assert (reply.text, reply.finish, reply.input_tokens) == ("On it.", "stop", 7)
    assert reply.tool_calls == (ToolCall("a", "f", '{"x": 1}'), ToolCall("b", "g", "{}"))
    assert call.sent.body["stream_options"] == {"include_usage": True}
    assert call.settings(stream=True).identity() == call.settings().identity()


@pytest.mark.parametrize("end", [(), ({"error": {"message": "Upstream died."}},), ("{garbled",)])
def test_a_stream_that_breaks_off_is_incomplete_or_else_retried(call, end):
    call.answer(stream(delta(content="So far"), *end))
    reply = call.reply(call.settings(stream=True))
    assert (reply.finish, reply.text) == ("incomplete", "So far")
    call.answer(stream(delta(role="assistant"), *end))
    assert call.fault(call.settings(stream=True)).kind == "transient"


def test_cached_and_reasoning_tokens_are_read(call):
    def tokens(provider, answer):
        call.answer(answer)
        reply = call.reply(call.settings(provider))
        return reply.cached_tokens, reply.reasoning_tokens

    thought = {"reasoning_tokens": 3}
    deepseek = {"prompt_cache_hit_tokens": 5, "completion_tokens_details": thought}
    assert tokens("openai", chat({"content": "x"}, usage=deepseek)) == (5, 3)
    assert tokens("openai_responses", response(usage={"output_tokens_details": thought})) == (0, 3)
    usage = {"cache_read_input_tokens": 5, "output_tokens_details": {"thinking_tokens": 3}}
    assert tokens("anthropic", http(200, {"content": [], "usage": usage})) == (5, 3)


@pytest.mark.parametrize(
    ("provider", "marker"),
    [("anthropic", "cache_control"), ("openai", "breakpoint"), ("openai_responses", "breakpoint")],
)
def test_only_a_long_system_prompt_is_marked_in_a_single_turn(call, provider, marker):
    def markers(system, **entry):
        request = Request((Message("system", system), *HI.messages))
        body = call.settings(provider, model="gpt-6-luna", **entry).write(request)
        return json.dumps(body).count(marker)

    long = "Be brief. " * 500
    assert (markers(long), markers("Be brief."), markers(long, prompt_cache=False)) == (1, 0, 0)


@pytest.mark.parametrize("provider", ["openai", "openai_responses", "anthropic"])
def test_ten_turns_pay_at_most_40_percent_and_the_run_reports_the_bill(call, tmp_path, provider):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/benchmark_prompt_cache.py"))
    vendor, reported = script["measure"](provider, 500, tmp_path)
    assert vendor.paid.total() <= 0.4 * vendor.full.total()
    assert reported == pytest.approx(vendor.paid.total())
