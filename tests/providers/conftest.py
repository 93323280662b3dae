import asyncio
from types import SimpleNamespace

import pytest

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Request
from benchmark.providers import Connections, parse_model


class Caller:
    """Makes settings that point at the stand-in, and calls them as a run would."""

    def __init__(self, folder, endpoint):
        self.resolver, self.endpoint = SimpleNamespace(folder=folder), endpoint

    def settings(self, provider="openai", **entry):
        if provider in ("openai", "openai_responses", "azure", "anthropic"):
            entry = {"base_url": self.endpoint.url, "model": "m"} | entry
        return parse_model({"provider": provider, **entry}, self.resolver)

    def in_rounds(self, settings, rounds):
        """Send each round's requests at once, and get every Reply or Fault."""

        async def send():
            results = []
            async with Connections() as connections:
                model = await settings.connect(connections)
                for requests in rounds:
                    results += await asyncio.gather(*map(model, requests), return_exceptions=True)
            return results

        return asyncio.run(send())

    def all(self, settings, requests):
        return self.in_rounds(settings, [requests])

    def in_turn(self, settings, requests):
        return self.in_rounds(settings, [[request] for request in requests])

    def reply(self, settings, *messages, **request):
        [result] = self.all(settings, [Request(messages or (Message("user", "Hi."),), **request)])
        if isinstance(result, BaseException):
            raise result
        return result

    def fault(self, settings, *messages, **request):
        with pytest.raises(Fault) as raised:
            self.reply(settings, *messages, **request)
        return raised.value

    def answer(self, reply, to="m"):
        self.endpoint.scripts[to] = lambda seen: reply

    @property
    def sent(self):
        return self.endpoint.seen[-1]


@pytest.fixture
def call(tmp_path, endpoint, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return Caller(tmp_path, endpoint)
