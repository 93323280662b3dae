import pickle
import subprocess
import sys

import pytest
from pydantic import ValidationError

from benchmark.core.errors import InputError
from benchmark.providers import PROVIDERS


def test_reading_settings_loads_no_client_and_no_tensor_library():
    program = """
import sys
from benchmark.providers import parse_model
settings = parse_model({"provider": "openai", "model": "m"}, None)
settings.identity(), parse_model({"provider": "hf", "model": "a/b"}, None).model_id
print({"httpx", "aiohttp", "torch", "transformers", "azure"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_setting_is_described(provider):
    fields = PROVIDERS[provider].model_json_schema()["properties"]
    assert [name for name, field in fields.items() if "description" not in field] == []


def test_a_wrong_provider_gets_the_nearest_name(call):
    with pytest.raises(InputError, match="did you mean 'openai'") as raised:
        call.settings("opnai")
    assert raised.value.where == ("provider",)


def test_the_identity_is_pinned_and_survives_pickling(call):
    settings = call.settings(base_url="http://localhost:8000/v1/")
    assert pickle.loads(pickle.dumps(settings)).identity() == {
        "provider": "openai",
        "base_url": "http://localhost:8000/v1",
        "model": "m",
        "system": "",
        "max_tokens": 4096,
        "structured": True,
    }


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"concurrency": 2, "rpm": 5, "timeout": 1, "api_key_env": "K"}, True),
        ({"price": {"input": 1, "output": 2}}, True),
        ({"base_url": "http://localhost:1/v1"}, False),
        ({"temperature": 0}, False),
        ({"extra_body": {"reasoning_effort": "low"}}, False),
        ({"headers": {"X-Variant": "b"}}, False),
        ({"revision": 2}, False),
    ],
)
def test_only_what_can_change_an_answer_is_in_the_identity(call, change, same):
    assert (call.settings(**change).identity() == call.settings().identity()) is same


def test_a_revision_stands_for_an_address_that_moves(call):
    moved = call.settings(revision="a", base_url="http://localhost:1/v1")
    assert moved.identity() == call.settings(revision="a").identity()


@pytest.mark.parametrize(
    "entry",
    [
        {"extra_body": {"max_completion_tokens": 10**6}},
        {"extra_body": {"messages": []}},
        {"extra_body": {"store": True}},
        {"headers": {"X-A": "b\r\nX-Injected: c"}},
        {"base_url": "localhost:8000/v1"},
        {"base_url": "http://localhost:port/v1"},
    ],
)
def test_bad_settings_are_refused_at_their_field(call, entry):
    with pytest.raises(ValidationError) as raised:
        call.settings(**entry)
    assert raised.value.errors()[0]["loc"] == tuple(entry)
