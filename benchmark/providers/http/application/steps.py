"""The requests that an application takes: a login, the opening of a session, and a turn."""

from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from benchmark.providers.http import credentials
from benchmark.providers.http.application.sessions import Cookies
from benchmark.providers.http.application.settings import HttpSettings
from benchmark.providers.http.application.templates import Filled, Template, Values
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.transport import Route, open_transport
from benchmark.providers.settings import Connections

_ONLY_FOR_TURNS = ("accept", "content-type")


@dataclass(frozen=True)
class Step:
    template: Template
    route: Route

    def fill(self, values: Values, cookies: Cookies, token: str | None) -> Filled:
        filled = self.template.fill({**values, "token": token})
        if from_jar := cookies.header_for(filled.url):
            written = filled.headers.get("cookie")
            filled.headers["cookie"] = f"{written}; {from_jar}" if written else from_jar
        return filled

    async def send(self, values: Values, cookies: Cookies, token: str | None) -> HttpResponse:
        url, headers, body = self.fill(values, cookies, token)
        response = await self.route.send(body, headers, "" if url == self.route.url else url)
        cookies.keep(url, response)
        return response


async def open_steps(settings: HttpSettings, connections: Connections) -> dict[str, Step]:
    """The step `turn`, and `login` and `session` if they have requests of their own."""
    location, _, key = settings.resolve()
    requests = {"turn": (settings.template, settings.method)}
    requests |= {name: (i.template, i.method) for name, i in settings.issuers.items() if i.url}
    shared = _lower_case(settings.template)
    if settings.login and "token" not in settings.placeholders:
        shared["authorization"] = "Bearer {{token}}"
    steps = {}
    for name, (template, method) in requests.items():
        url = credentials.expand(template.url)
        fixed, headers = {}, _lower_case(template)
        if _host(url) == _host(location):  # the model's keys go to no other host
            fixed = {"authorization": f"Bearer {key}"} if key else {}
            headers = {n: text for n, text in shared.items() if n not in _ONLY_FOR_TURNS} | headers
        if basic := credentials.basic_token(urlsplit(url)):
            fixed["authorization"] = f"Basic {basic}"
        fixed |= {n: credentials.expand(text) for n, text in headers.items() if "{{" not in text}
        varying = {n: text for n, text in headers.items() if "{{" in text or n == "cookie"}
        transport = await open_transport(
            url, connections, settings.redactor(), settings.certificate
        )
        route = Route(transport, url, fixed, settings.timeout, method or "POST")
        steps[name] = Step(replace(template, headers=varying), route)
    return steps


def _lower_case(template: Template) -> dict[str, str]:
    return {name.lower(): text for name, text in template.headers.items()}


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
