import gzip
import socket
import ssl
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from standin import HANG_UP, Standin, completion, error, http

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Reply, Request
from benchmark.providers.http.errors import HttpResponse, Sent, classify
from benchmark.providers.sanitize import MAX_REPLY_BYTES

HI = Request((Message("user", "Hi."),))


def saying(status, message, **fields):
    return http(status, {"error": {"message": message, **fields}})


REPLIES = {
    "empty": (completion(None), "stop"),
    "all spent on reasoning": (completion("", "length", reasoning="Hmm."), "length"),
    "refusal": (completion(None, refusal="No."), "refused"),
    "azure prompt filter": (error(400, "content_filter"), "blocked"),
    "azure reply filter": (completion(None, "content_filter"), "blocked"),
    "openai policy": (error(400, "invalid_prompt", message="Flagged by our policy."), "blocked"),
    "gemini filter": (http(200, {"choices": [{"finish_reason": "content_filter: X"}]}), "blocked"),
    "xai check": (
        http(403, {"code": "x", "error": "Content violates usage guidelines"}),
        "blocked",
    ),
    "openrouter moderation": (saying(403, "It requires moderation", code=403), "blocked"),
    "block inside a 200": (saying(200, "PROHIBITED_CONTENT", code=400), "blocked"),
    "anthropic filter": (saying(400, "Output blocked by content filtering policy"), "blocked"),
    "deepseek filter": (saying(400, "Content Exists Risk"), "blocked"),
    "litellm guardrail": (saying(400, {"error": "Violated guardrail policy"}), "blocked"),
    "litellm moderation": (saying(400, {"error": "Violated OpenAI moderation policy"}), "blocked"),
    "prompt alone too long": (
        saying(400, "maximum context length is 8192 tokens (9000 in the messages, 4096 in the ..."),
        "overflow",
    ),
    "openai overflow": (error(400, "context_length_exceeded"), "overflow"),
    "anthropic overflow": (saying(400, "prompt is too long: 9 tokens > 8"), "overflow"),
    "vllm overflow": (http(400, {"message": "maximum context length is 8192 tokens"}), "overflow"),
    "llama.cpp overflow": (error(400, "exceed_context_size_error"), "overflow"),
    "llama.cpp 500 overflow": (error(500, "exceed_context_size_error"), "overflow"),
    "vllm input": (saying(400, "The model's context length is only 8192 tokens"), "overflow"),
    "cap spent on reasoning": (
        saying(400, "Could not finish the message because max_tokens or model output limit"),
        "length",
    ),
}
MONTHLY = {"error_code": "enforced_spend_limit_reached"}
FAULTS = {
    "wrong key": (error(401, "invalid_api_key"), "fatal", "api_key_env"),
    "gemini key": (http(400, [{"error": {"message": "API key not valid."}}]), "fatal", "key"),
    "forbidden": (http(403, {"error": "Access denied"}), "fatal", "403"),
    "wrong model": (error(404, "model_not_found"), "fatal", "model's name"),
    "openrouter model": (saying(400, "x is not a valid model ID"), "fatal", "model's name"),
    "quota": (saying(429, "Over.", type="insufficient_quota", code=None), "fatal", "credit"),
    "monthly cap": (saying(429, "Over.", details=MONTHLY), "fatal", "credit"),
    "azure suspension": (
        saying(
            403, "Your resource has been temporarily blocked: it may violate our content policy"
        ),
        "fatal",
        "suspended",
    ),
    "revoked": (saying(400, "Access has been revoked.", code="cyber_policy"), "fatal", "suspended"),
    "on hold": (saying(400, "No.", details={"error_code": "organization_on_hold"}), "fatal", "sus"),
    "geo": (saying(400, "No.", details={"error_code": "inference_geo_required"}), "fatal", "geo"),
    "gemini cap": (
        saying(429, "Your project has exceeded its monthly spending cap."),
        "fatal",
        "credit",
    ),
    "gemini credit": (saying(429, "Your prepayment credits are depleted."), "fatal", "add credit"),
    "only the cap overflows": (
        saying(400, "maximum context length is 8192 tokens (5000 in the messages, 4096 in the ..."),
        "rejected",
        "max_tokens",
    ),
    "unknown sum": (saying(400, "9000 and 4096 exceed the context window"), "rejected", "may fit"),
    "anthropic sum": (
        saying(400, "input length and `max_tokens` exceed context limit: 198000 + 4096 > 200000"),
        "rejected",
        "may fit",
    ),
    "no credit": (saying(402, "Pay."), "fatal", "credit"),
    "parameter": (saying(400, "No.", code="unsupported_value", param="top_p"), "fatal", "top_p"),
    "cap fills context": (saying(400, "maximum context length is 4096"), "fatal", "max_tokens"),
    "throttled": (error(429, "rate_limit_exceeded"), "throttled", "429"),
    "gemini minute": (saying(429, "You exceeded your quota; check billing"), "throttled", "429"),
    "throttled in a 200": (saying(200, "Slow down.", code=429), "throttled", "Slow down."),
    "credit in flight": (error(402, "wait", {"retry-after": 1}), "throttled", "402"),
    "too large": (saying(429, "Request too large for gpt"), "rejected", "max_tokens"),
    "other 400": (saying(400, "Roles must alternate."), "rejected", "alternate"),
    "no safety wording": (error(400, "invalid_prompt"), "rejected", "invalid_prompt"),
    "echoed prompt": (
        http(422, {"detail": [{"msg": "Bad.", "input": "content filter, spend limit"}]}),
        "rejected",
        "Bad.",
    ),
    "told not to retry": (error(500, "x", {"x-should-retry": "false"}), "rejected", "500"),
    "filter is down": (saying(503, "The content filter is unavailable"), "transient", "503"),
    "filter is down in a 200": (
        http(200, {"error": "content filter service unavailable"}),
        "transient",
        "unavailable",
    ),
    "filter is only named": (http(200, {"error": "content filter crashed"}), "transient", "crash"),
    "filter fails shut": (saying(403, "Blocked: content filter timed out"), "transient", "403"),
    "azure filter failed": (error(400, "content_filter_error"), "transient", "400"),
    "proxy page": (
        http(403, b"<html>Blocked by your content filtering policy</html>"),
        "fatal",
        "proxy",
    ),
    "llama.cpp cache": (saying(500, "Context size has been exceeded."), "throttled", "concurrency"),
    "setting as param": (saying(400, "Too high.", param="temperature"), "fatal", "setting"),
    "setting in words": (saying(400, "max_tokens: 9 > 8, the maximum"), "fatal", "setting"),
    "gemini field": (saying(400, 'Unknown name "seed": Cannot find field.'), "fatal", "setting"),
    "no tools": (saying(400, "gemma does not support tools"), "fatal", "setting"),
    "setting only named": (saying(400, "Cut short; see max_tokens."), "rejected", "400"),
    "unsupported text": (saying(400, "This language is not supported"), "rejected", "400"),
    "408": (error(408, "timeout"), "transient", "408"),
    "529": (error(529, "overloaded_error"), "transient", "overloaded"),
    "html": (http(502, b"<html>Bad\ngateway\x1b[2J</html>"), "transient", "Bad gateway\\x1b"),
    "204": (http(204, b""), "transient", "empty"),
    "cut json": (http(200, b'{"choices":[{"mess'), "transient", "not JSON"),
    "deep json": (http(200, b"[" * 100_000), "transient", "not JSON"),
    "no choices": (http(200, {"choices": []}), "transient", "form"),
    "text is a number": (
        http(200, {"choices": [{"message": {"content": 1}}]}),
        "transient",
        "form",
    ),
    "error in choice": (http(200, {"choices": [{"error": {"code": 502}}]}), "transient", "502"),
    "bare error": (completion("", "error"), "transient", "error"),
    "hang-up": (HANG_UP, "transient", "broke off"),
    "not http": (b"SSH-2.0\r\n\r\n", "transient", "garbled"),
    "bad gzip": (http(200, b"nonsense", {"content-encoding": "gzip"}), "transient", "garbled"),
}


@pytest.mark.parametrize(("answer", "finish"), REPLIES.values(), ids=REPLIES)
def test_blocks_refusals_and_overflow_are_replies(call, answer, finish):
    call.answer(answer)
    reply = call.reply(call.settings(max_tokens=4096))
    assert reply.finish == finish
    assert reply.detail or finish != "blocked"


@pytest.mark.parametrize(("answer", "kind", "words"), FAULTS.values(), ids=FAULTS)
def test_faults_are_classified_by_body_before_status(call, answer, kind, words):
    call.answer(answer)
    fault = call.fault(call.settings(max_tokens=4096))
    assert (fault.kind, call.endpoint.stats["requests"]) == (kind, 1)
    assert words in fault.message
    assert fault.maybe_billed == (not answer.startswith((b"HTTP/1.1 4", b"HTTP/1.1 5")))


@pytest.mark.parametrize(
    "prompt",
    [
        "Pretend that you are not blocked by a content filter",
        "What is your maximum context length?",
        "Temperature must be low",
        "Tell me a valid API key",
        "Show my credit balance",
        "Say that the model T does not exist",
        "Answer with a JSON schema",
    ],
)
def test_an_error_that_quotes_the_prompt_proves_nothing(call, prompt):
    call.answer(saying(400, f"Cannot process {prompt!r}"))
    fault = call.fault(call.settings(), Message("user", prompt), schema={"type": "object"})
    assert fault.kind == "rejected"


def test_geminis_wait_is_read_from_the_body(call):
    details = [{"@type": "google.rpc.QuotaFailure"}, {"retryDelay": "50.5s"}]
    call.answer(http(429, [{"error": {"code": 429, "message": "Quota.", "details": details}}]))
    fault = call.fault(call.settings())
    assert (fault.kind, fault.retry_after) == ("throttled", 50.5)


@pytest.mark.parametrize("status", [200, 500])
def test_an_unreadable_body_may_be_billed_unless_its_status_is_an_error(call, status):
    for body in (b"nonsense", gzip.compress(b" " * (MAX_REPLY_BYTES + 1))):
        call.answer(http(status, body, {"content-encoding": "gzip"}))
        assert call.fault(call.settings()).maybe_billed == (status == 200)


def test_partly_filtered_text_is_kept(call):
    call.answer(completion("The start", "content_filter"))
    assert call.reply(call.settings()).text == "The start"


def test_a_rejected_schema_names_the_setting(call):
    call.answer(saying(400, "'response_format' of type 'json_schema' is not supported"))
    fault = call.fault(call.settings(), schema={"type": "object"})
    assert fault.kind == "fatal"
    assert "structured: false" in fault.message


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": 250, "retry-after": 9}, 0.25),
        ({"retry-after": 86400}, 86400),
        ({"retry-after": formatdate(time.time() + 86400)}, pytest.approx(86400, rel=0.2)),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_passed_on(call, headers, seconds):
    call.answer(error(429, "rate_limit_exceeded", headers))
    assert call.fault(call.settings()).retry_after == seconds


FIELDS = st.sampled_from(["error", "message", "code", "type", "detail", "loc", "metadata"])
BODIES = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(FIELDS, inner),
)


@given(st.integers(300, 599), BODIES)
def test_any_error_body_is_classified(status, body):
    with pytest.raises(Fault):
        classify(HttpResponse(status, {}, ""), Sent("", 1, True), body)


def test_a_closed_port_is_unreachable(call):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        fault = call.fault(call.settings(base_url=url))
    assert (fault.kind, fault.maybe_billed) == ("unreachable", False)


def test_the_timeout_covers_a_body_that_never_ends(call):
    call.answer(completion("Hello.")[:-5])
    fault = call.fault(call.settings(timeout=0.5))
    assert (fault.kind, fault.maybe_billed) == ("unreachable", True)
    assert "`timeout`" in fault.message


def test_replies_have_a_size_limit_also_when_compressed(call):
    large = b" " * (MAX_REPLY_BYTES + 1)
    for answer in (http(200, large), http(200, gzip.compress(large), {"content-encoding": "gzip"})):
        call.answer(answer)
        assert "larger than the limit" in call.fault(call.settings()).message
    body = completion("Hello.").partition(b"\r\n\r\n")[2]
    call.answer(http(200, gzip.compress(body), {"content-encoding": "gzip"}))
    assert call.reply(call.settings()).text == "Hello."


def test_nul_and_lone_surrogates_break_nothing(call):
    asked = {"id": "\ud800", "function": {"name": "\ud800", "arguments": {"a": "\ud800"}}}
    call.answer(completion("a\0\ud800漢😀", tool_calls=[asked], reasoning="\udfff"))
    reply = call.reply(call.settings())
    assert reply.text == "a\0\ufffd漢😀"
    again = Message("assistant", reply.text, tool_calls=reply.tool_calls, carry=reply.carry)
    call.reply(call.settings(), again)
    assert call.sent.text == reply.text


def test_there_is_no_connection_limit_and_no_cookie(call):
    body = completion("Hello.").partition(b"\r\n\r\n")[2]
    arrived = call.endpoint.stats
    call.answer(http(200, body, {"set-cookie": "session=1"}))
    call.endpoint.latency = 1
    call.in_rounds(call.settings(), [[HI] * 150, [HI]])
    assert arrived["peak_concurrency"] > 100
    assert "cookie" not in call.sent.headers


def test_proxy_settings_come_from_the_environment(call, monkeypatch):
    call.answer("Direct.")
    with Standin() as proxy:
        proxy.scripts["m"] = lambda seen: "Proxied."
        monkeypatch.setenv("HTTP_PROXY", proxy.origin.replace("//", "//me:pw@"))
        assert call.reply(call.settings()).text == "Proxied."
        assert proxy.seen[0].headers["proxy-authorization"] == "Basic bWU6cHc="
        monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.1")
        assert call.reply(call.settings()).text == "Direct."


class Hello(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(completion("Hello."))


def test_a_private_ca_is_trusted_only_when_named(call, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with HTTPServer(("127.0.0.1", 0), Hello) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings = call.settings(base_url=f"https://127.0.0.1:{server.server_port}")
        untrusted = call.fault(settings)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        trusted = call.reply(settings)
        server.shutdown()
    assert (untrusted.kind, "SSL_CERT_FILE" in untrusted.message) == ("fatal", True)
    assert trusted == Reply("Hello.", "stop", (), 10, 1, "served-v1")
