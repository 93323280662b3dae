import traceback

import pytest
from pydantic import ValidationError
from standin import Standin, completion, error, http

from benchmark.core.errors import InputError

KEY, OTHER = "sk-madeUp/0123456789+abcdef", "sk-madeUp/9876543210+fedcba"
TOKEN, OTHER_TOKEN = "sk-0123456789abcdefghij", "sk-9876543210abcdefghij"
PLACES = {
    "variable": lambda url, key: {"api_key_env": "MY_KEY"},
    "header": lambda url, key: {"headers": {"Authorization": f"Bearer {key}"}},
    "cookie": lambda url, key: {"headers": {"Cookie": f"a=b; session={key}"}},
    "odd header": lambda url, key: {"headers": {"X-Door": "v1 ${MY_KEY}"}},
    "userinfo": lambda url, key: {"base_url": url.replace("//", f"//me:{key}@")},
    "query": lambda url, key: {"base_url": f"{url}?subscription-key={key}"},
    "query variable": lambda url, key: {"base_url": url + "?k=${MY_KEY}"},
    "path": lambda url, key: {"base_url": f"{url}/{key}"},
    "whole url": lambda url, key: {"base_url": "${MY_URL}"},
}


@pytest.fixture(params=PLACES)
def keyed(request, call, monkeypatch):
    def settings(key):
        monkeypatch.setenv("MY_KEY", key)
        monkeypatch.setenv("MY_URL", f"{call.endpoint.url}?key={key}")
        return call.settings(**PLACES[request.param](call.endpoint.url, key))

    return settings


def test_an_echoed_key_reaches_nothing(call, keyed):
    settings = keyed(TOKEN)

    def echo(seen):
        return f"{TOKEN} {seen.path} {seen.headers}"

    def in_reply(seen):
        asked = {"id": "1", "function": {"name": "f", "arguments": echo(seen)}}
        return completion(echo(seen), model=TOKEN, tool_calls=[asked], reasoning=TOKEN)

    call.endpoint.scripts["m"] = in_reply
    reply = call.reply(settings)
    call.endpoint.scripts["m"] = lambda seen: error(401, "denied", message=echo(seen))
    fault = call.fault(settings)
    assert fault.__context__ is None
    shown = [reply, traceback.format_exception(fault), settings, settings.address]
    shown += [str(settings), settings.identity(), settings.model_dump()]
    sent = call.sent.headers.get("authorization", "").rpartition(" ")[2] or TOKEN
    assert sent in f"{call.sent.path} {call.sent.headers}"
    assert TOKEN not in repr(shown)
    assert sent not in repr(shown)


def test_a_new_key_keeps_the_identity(keyed):
    assert keyed(TOKEN).identity() == keyed(OTHER_TOKEN).identity()


def test_an_escaped_key_is_removed_too(call, monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    call.answer(http(500, rb"sk-madeUp\/0123456789+abcdef sk-madeUp%2F0123456789%2Babcdef"))
    assert call.fault(call.settings(api_key_env="MY_KEY")).message == "HTTP 500: *** ***"


def test_a_dummy_key_leaves_words_alone(call, monkeypatch):
    monkeypatch.setenv("MY_KEY", "none")
    call.answer("There is none.")
    assert call.reply(call.settings(api_key_env="MY_KEY")).text == "There is none."


def test_applications_that_differ_by_a_random_id_share_no_results(call):
    ids = ["3f2b8c1e-1111-4a4a-9b9b-0123456789ab", "3f2b8c1e-2222-4a4a-9b9b-0123456789ab"]
    first, second = (call.settings(base_url=f"{call.endpoint.url}/apps/{id_}") for id_ in ids)
    assert first.identity() != second.identity()
    assert ids[0] not in first.address


def test_a_variable_that_is_no_key_is_part_of_the_identity(call, monkeypatch):
    settings = call.settings(headers={"X-Variant": "${VARIANT}"})
    monkeypatch.setenv("VARIANT", "a")
    before = settings.identity()
    monkeypatch.setenv("VARIANT", "b")
    assert settings.identity() != before


@pytest.mark.parametrize("provider", ["openai", "openai_responses", "anthropic", "azure"])
def test_a_custom_address_gets_no_key_unasked(call, monkeypatch, provider):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, OTHER)
    call.fault(call.settings(provider))
    assert OTHER not in str(call.sent)


@pytest.mark.parametrize(
    "url", ["https://api.openai.com.example/v1", "https://api.openai.com@x.example/v1"]
)
def test_a_lookalike_address_is_a_custom_one(call, url):
    assert call.settings(base_url=url).key_variable is None


def test_a_missing_key_is_found_by_the_check_and_not_by_validation(call, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    settings = call.settings(base_url="https://api.openai.com/v1/")
    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        settings.check_ready()


def test_a_key_in_place_of_its_variable_is_refused_unquoted(call):
    with pytest.raises(ValidationError, match="not the key itself") as raised:
        call.settings(api_key_env=TOKEN)
    assert TOKEN not in str(raised.value)


def test_a_redirect_is_never_followed(call):
    with Standin() as elsewhere:
        call.answer(http(307, b"", {"location": f"{elsewhere.url}/chat/completions"}))
        fault = call.fault(call.settings())
    assert (fault.kind, elsewhere.stats["requests"]) == ("fatal", 0)
