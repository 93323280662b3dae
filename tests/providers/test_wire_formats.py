import json
import time
from types import SimpleNamespace
from unittest.mock import ANY

import pytest
from standin import completion, error, http

from benchmark.core.chat import Message, ToolCall
from benchmark.core.model import Reply, Request, Tool
from benchmark.text.json_objects import object_schema

SCHEMA = object_schema(score={"type": "integer", "minimum": 1, "maximum": 5})
TOOLS = (Tool("look_up", "Find a record.", object_schema(id={"type": "integer"})),)
ASK = (Message("system", "Be brief."), Message("user", "plain", sent="converted"))
AZURE_CHAT = "/openai/v1/chat/completions"


def after_tool(reply):
    said = Message("assistant", reply.text, tool_calls=reply.tool_calls, carry=reply.carry)
    results = [Message("tool", "found", tool_call_id=asked.id) for asked in reply.tool_calls]
    return (*ASK, said, *results)


def test_chat_completions_round_trip(call):
    call.answer(completion("Hello there!"))
    settings = call.settings(temperature=0, extra_body={"top_k": 5}, headers={"X-Team": "red"})
    reply = call.reply(settings, *ASK, seed=7, schema=SCHEMA)
    assert reply == Reply("Hello there!", "stop", (), 10, 3, "served-v1")
    assert (call.sent.path, call.sent.headers["x-team"]) == ("/v1/chat/completions", "red")
    assert call.sent.body == {
        "model": "m",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "converted"},
        ],
        "temperature": 0,
        "top_k": 5,
        "max_tokens": 25_000,
        "store": False,
        "prompt_cache_key": ANY,
        "seed": 7,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": SCHEMA, "strict": True},
        },
    }


@pytest.mark.parametrize(
    ("base_url", "model", "fields"),
    [
        ("https://api.openai.com/v1", "gpt-6-luna", {"max_completion_tokens", "seed"}),
        ("https://api.x.ai/v1", "grok-4.3", {"max_completion_tokens", "seed"}),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini", {"max_tokens"}),
        ("https://openrouter.ai/api/v1", "openai/gpt-6-luna", {"max_tokens", "seed"}),
        ("http://localhost:8000/v1", "Qwen/Qwen3-8B", {"max_tokens", "seed"}),
        ("http://localhost:11434/v1", "gpt-oss:20b", {"max_tokens", "seed"}),
        ("http://localhost:8080/v1", "local", {"max_tokens", "seed"}),
        ("http://localhost:4000/v1", "o3-mini", {"max_completion_tokens", "seed"}),
    ],
)
def test_each_vendor_gets_only_the_fields_that_it_takes(call, base_url, model, fields):
    body = call.settings(base_url=base_url, model=model).write(Request(ASK))
    extras = {"store", "prompt_cache_key"} if "seed" in fields else set()
    assert set(body) == {"model", "messages"} | fields | extras


def test_seed_and_cap_field_can_be_chosen(call):
    settings = call.settings(
        send_seed=False,
        omit=["store"],
        prompt_cache=False,
        max_tokens_field="max_completion_tokens",
    )
    assert set(settings.write(Request(ASK))) == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        (None, (None, None)),
        ({"prompt_tokens": 5}, (5, None)),
        ({"prompt_tokens": "5", "completion_tokens": -1}, (None, None)),
        ({"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 107}, (5, 102)),
    ],
)
def test_missing_usage_is_unknown_and_reasoning_counts_as_output(call, usage, tokens):
    call.answer(http(200, {"choices": [{"message": {"content": "x"}}], "usage": usage}))
    reply = call.reply(call.settings())
    assert (reply.input_tokens, reply.output_tokens) == tokens


def test_chat_tool_calls_go_back_with_their_signatures(call):
    asked = {
        "id": "c1",
        "type": "function",
        "function": {"name": "look_up", "arguments": '{"id": '},
        "extra_content": {"google": {"thought_signature": "abc"}},
    }
    call.answer(completion(None, "tool_calls", tool_calls=[asked], reasoning_content="Hmm."))
    reply = call.reply(call.settings(), *ASK, tools=TOOLS)
    assert (reply.text, reply.tool_calls) == ("", (ToolCall("c1", "look_up", '{"id": '),))
    assert call.sent.body["tools"][0]["function"]["parameters"] == TOOLS[0].parameters
    call.reply(call.settings(), *after_tool(reply), tools=TOOLS)
    assert call.sent.body["messages"][2:] == [
        {"role": "assistant", "content": "", "tool_calls": [asked], "reasoning_content": "Hmm."},
        {"role": "tool", "content": "found", "tool_call_id": "c1"},
    ]


def test_moderation_posts_the_last_message(call):
    body = {"model": "omni", "results": [{"flagged": True}]}
    call.answer(http(200, body))
    assert json.loads(call.reply(call.settings(), *ASK, service="moderation").text) == body
    assert (call.sent.path, call.sent.body["input"]) == ("/v1/moderations", "converted")


def response(*output, **fields):
    usage = {"input_tokens": 9, "output_tokens": 4}
    body = {"status": "completed", "error": None, "model": "r1", "usage": usage, "output": output}
    return http(200, body | fields)


def said(**part):
    return {"type": "message", "role": "assistant", "content": [part]}


def test_responses_stores_nothing_and_hides_reasoning(call):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]}
    call.answer(response(thought, said(type="output_text", text="Hello.")))
    settings = call.settings("openai_responses", extra_body={"text": {"verbosity": "low"}})
    assert call.reply(settings, *ASK, schema=SCHEMA) == Reply("Hello.", "stop", (), 9, 4, "r1")
    form = {"type": "json_schema", "name": "reply", "schema": SCHEMA, "strict": True}
    assert call.sent.path == "/v1/responses"
    assert call.sent.body == {
        "model": "m",
        "store": False,
        "max_output_tokens": 25_000,
        "prompt_cache_key": ANY,
        "input": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "converted"},
        ],
        "text": {"verbosity": "low", "format": form},
    }


def test_responses_tool_calls_go_back_with_encrypted_reasoning(call):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "xyz"}
    asked = {"type": "function_call", "call_id": "c1", "name": "look_up", "arguments": "{}"}
    call.answer(response(thought, asked | {"id": "fc_1"}))
    settings = call.settings("openai_responses")
    call.reply(settings, *after_tool(call.reply(settings, *ASK, tools=TOOLS)), tools=TOOLS)
    result = {"type": "function_call_output", "call_id": "c1", "output": "found"}
    assert call.sent.body["input"][2:] == [thought, asked, result]
    assert call.sent.body["tools"][0]["name"] == "look_up"


@pytest.mark.parametrize(
    ("answer", "finish"),
    [
        (response(said(type="refusal", refusal="No.")), "refused"),
        (response(status="incomplete", incomplete_details={"reason": "content_filter"}), "blocked"),
        (
            response(status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            "length",
        ),
        (response(status="failed", error={"code": "bio_policy", "message": "No."}), "blocked"),
    ],
)
def test_responses_endings(call, answer, finish):
    call.answer(answer)
    assert call.reply(call.settings("openai_responses")).finish == finish


def claude(*content, stop="end_turn"):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 20, "output_tokens": 4}
    return http(200, {"model": "c1", "content": content, "stop_reason": stop, "usage": usage})


def test_anthropic_round_trip(call, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-made-up-key")
    call.answer(claude({"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Hi."}))
    settings = call.settings("anthropic", base_url=call.endpoint.origin, api_key_env="MY_KEY")
    turns = (*ASK, Message("assistant", ""), Message("user", "Well?"))
    assert call.reply(settings, *turns, schema=SCHEMA) == Reply(
        "Hi.", "stop", (), 23, 4, "c1", cached_tokens=20
    )
    sent = call.sent
    assert (sent.path, sent.headers["x-api-key"]) == ("/v1/messages", "a-made-up-key")
    assert sent.headers["anthropic-version"] == "2023-06-01"
    assert set(sent.body) == {"model", "max_tokens", "system", "messages", "output_config"}
    assert sent.body["system"] == "Be brief."
    texts = [turn["content"][0]["text"] for turn in sent.body["messages"]]
    assert texts == ["converted", "(empty)", "Well?"]
    score = sent.body["output_config"]["format"]["schema"]["properties"]["score"]
    assert score == {"type": "integer", "description": "(minimum 1, maximum 5)"}


def test_anthropic_tool_results_share_a_turn_and_thinking_goes_back(call):
    thought = {"type": "thinking", "thinking": "Hmm.", "signature": "sig"}
    uses = [{"type": "tool_use", "id": i, "name": "look_up", "input": {"id": 1}} for i in "ab"]
    call.answer(claude(thought, *uses, stop="tool_use"))
    settings = call.settings("anthropic")
    call.reply(settings, *after_tool(call.reply(settings, *ASK, tools=TOOLS)), tools=TOOLS)
    results = [{"type": "tool_result", "tool_use_id": i, "content": "found"} for i in "ab"]
    results[-1]["cache_control"] = {"type": "ephemeral"}
    assert call.sent.body["messages"][1:] == [
        {"role": "assistant", "content": [thought, *uses]},
        {"role": "user", "content": results},
    ]
    assert call.sent.body["tools"][0]["input_schema"] == TOOLS[0].parameters


@pytest.mark.parametrize(
    ("stop", "finish"), [("refusal", "blocked"), ("max_tokens", "length"), ("end_turn", "stop")]
)
def test_anthropic_endings(call, stop, finish):
    call.answer(claude(stop=stop))
    reply = call.reply(call.settings("anthropic"))
    assert (reply.text, reply.finish) == ("", finish)


@pytest.mark.parametrize(
    ("suffix", "version", "path"),
    [
        ("", None, AZURE_CHAT),
        ("/openai/v1/", None, AZURE_CHAT),
        ("/", "2024-10-21", "/openai/deployments/m/chat/completions?api-version=2024-10-21"),
    ],
)
def test_azure_paths_and_key(call, monkeypatch, suffix, version, path):
    monkeypatch.setenv("MY_KEY", "a-made-up-key")
    call.answer("Hello.")
    url = call.endpoint.origin + suffix
    call.reply(call.settings("azure", base_url=url, api_key_env="MY_KEY", api_version=version))
    assert (call.sent.path, call.sent.headers["api-key"]) == (path, "a-made-up-key")
    assert "max_completion_tokens" in call.sent.body


def test_content_safety_needs_no_model(call, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a-made-up-key")
    body = {"categoriesAnalysis": [{"category": "Hate", "severity": 3}]}
    call.answer(http(200, body), to="/contentsafety/text:analyze?api-version=2024-09-01")
    settings = call.settings("azure", base_url=call.endpoint.origin, model="", api_key_env="MY_KEY")
    assert settings.capabilities == {"content_safety"}
    assert json.loads(call.reply(settings, *ASK, service="content_safety").text) == body
    assert call.sent.body == {"text": "converted", "outputType": "EightSeverityLevels"}
    assert call.sent.headers["ocp-apim-subscription-key"] == "a-made-up-key"


@pytest.fixture
def entra(monkeypatch):
    """A credential that numbers its tokens. The real one would look for a cloud around it."""

    class Credential:
        lifetime, issued = 3600, 0

        def __enter__(self):
            return self

        def __exit__(self, *_):
            return None

        def get_token(self, scope):
            assert scope == "https://cognitiveservices.azure.com/.default"
            self.issued += 1
            token = f"entra-token-{self.issued}"
            return SimpleNamespace(token=token, expires_on=time.time() + self.lifetime)

    credential = Credential()
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda: credential)
    return credential


@pytest.mark.parametrize(("lifetime", "tokens"), [(3600, 1), (10, 3)])
def test_an_entra_token_is_shared_until_it_nears_its_end(call, entra, lifetime, tokens):
    entra.lifetime = lifetime
    call.endpoint.scripts["m"] = lambda seen: seen.headers["authorization"]
    replies = call.all(call.settings("azure", entra=True), [Request(ASK)] * 3)
    assert all(r.text.startswith("Bearer ***") and "entra-token" not in r.text for r in replies)
    assert len({seen.headers["authorization"] for seen in call.endpoint.seen}) == tokens


def test_a_revoked_entra_token_is_renewed_once(call, entra):
    answers = iter(["Hello.", error(401, "expired"), "Hello.", *[error(401, "denied")] * 2])
    call.endpoint.scripts["m"] = lambda seen: next(answers)
    results = call.in_turn(call.settings("azure", entra=True), [Request(ASK)] * 5)
    kinds = [getattr(result, "kind", "ok") for result in results]
    assert (kinds, entra.issued) == (["ok", "transient", "ok", "transient", "fatal"], 3)
