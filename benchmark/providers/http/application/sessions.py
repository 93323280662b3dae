"""The session of each conversation, and the checks that no two share or lose one."""

import re
import secrets
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import httpx

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Request
from benchmark.providers.http.application.options import Issuer, compile_path
from benchmark.providers.http.application.settings import HttpSettings
from benchmark.providers.http.application.websocket import Socket
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.streams import StreamedResponse
from benchmark.providers.settings import Connections

Id = str | int
# A cookie that holds a counter or signed data changes within a session, but a bare id does not.
_BARE_ID = re.compile(r"(?!\d{1,4}$)[\w-]{1,64}")


class Cookies:
    """A cookie jar that costs nothing until a cookie is set."""

    def __init__(self) -> None:
        self._jar: httpx.Cookies | None = None

    def keep(self, url: str, response: HttpResponse) -> None:
        if "set-cookie" in response.headers:
            self._jar = httpx.Cookies() if self._jar is None else self._jar
            headers = httpx.Headers(response.headers)
            self._jar.extract_cookies(httpx.Response(200, headers=headers, request=_to(url)))

    def header_for(self, url: str) -> str:
        if self._jar is None:
            return ""
        self._jar.set_cookie_header(request := _to(url))
        return str(request.headers.get("cookie", ""))

    def by_name(self) -> dict[str, str]:
        return {cookie.name: cookie.value or "" for cookie in (self._jar.jar if self._jar else ())}


def _to(url: str) -> httpx.Request:
    return httpx.Request("GET", re.sub("^ws", "http", url))


@dataclass(repr=False)
class Session:
    conversation: str  # our name for it
    id: Id | None = None  # the application's
    is_open: bool = False  # the application knows of it
    cookies: Cookies = field(default_factory=Cookies)
    id_cookies: dict[str, str] = field(default_factory=dict)  # if `session` names no id
    socket: Socket | None = None

    async def close(self) -> None:
        if socket := self.socket:
            self.socket = None
            await socket.close()


class _Waiting(AsyncExitStack):
    """One conversation's sessions between their turns, by the history that each has seen."""

    def __init__(self) -> None:
        super().__init__()
        self.sessions: dict[Hashable, Session] = {}
        self.is_new = True  # no session has been started yet


class Sessions:
    def __init__(self, settings: HttpSettings, connections: Connections) -> None:
        self._settings, self._connections = settings, connections
        self._issuer = settings.session_settings
        self._issued: set[Id] = set()
        template = settings.template
        # What the application calls each id in requests, and so probably in its responses.
        self._names = {
            "conversation": {_plain(name) for name in template.names_of("conversation")} - {""},
            "session": {_plain(name) for name in template.names_of("session")} - {""} | {"session"},
        }

    async def take(self, request: Request) -> Session | None:
        """The session for this turn, or None if the one that has its history is gone."""
        if not (self._settings.has_sessions and request.conversation):
            return Session(request.conversation or secrets.token_hex(16))
        waiting = await self._waiting(request)
        roles = [message.role for message in request.messages]
        # The number of messages up to and including the last reply.
        answered = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
        if session := waiting.sessions.pop(self._history(request.messages[:answered]), None):
            return session
        if self._settings.stateful and answered and self._issuer:
            return None
        # With {{messages}}, a branch or a retry carries its whole history into a new session.
        is_first = self._settings.stateful or (waiting.is_new and not answered)
        waiting.is_new = False
        session = Session(request.conversation + ("" if is_first else f"-{secrets.token_hex(4)}"))
        waiting.push_async_callback(session.close)
        return session

    async def put_back(self, request: Request, session: Session, answered: bool) -> None:
        if (
            self._settings.has_sessions
            and request.conversation
            and (answered or self._settings.stateful)
        ):
            (await self._waiting(request)).sessions[self._history(request.messages)] = session
        else:
            await session.close()

    async def _waiting(self, request: Request) -> _Waiting:
        return await self._connections.of_conversation(request.conversation).share(self, _Waiting)

    def _history(self, messages: tuple[Message, ...]) -> Hashable:
        """The key under which a session that has seen these messages waits."""
        if self._settings.stateful:
            return None  # its conversations never branch
        return tuple(message.content for message in messages if message.role != "assistant")

    def adopt(self, session: Session, response: HttpResponse, url: str) -> None:
        """Take the id that the application issued, or see that it set a cookie for `url`."""
        issuer = self._issuer
        if issuer and issuer.sources:
            if (id_ := issued(issuer, response, session.cookies)) is None:
                raise Fault("fatal", f"the response has no session id in `{issuer.sources[0]}`")
            if id_ in self._issued:
                message = "the application gave two conversations the same session"
                raise Fault("fatal", f"{message}, so each would see the other's turns")
            self._issued.add(id_)
            session.id = id_
        has_other_way = url.startswith("ws") or self._settings.sends_an_id
        relies_on_cookie = issuer and (issuer.cookie is True or not has_other_way)
        if relies_on_cookie and not session.cookies.header_for(url):
            raise Fault("fatal", _NO_COOKIE)
        if issuer and relies_on_cookie and not issuer.sources:
            cookies = session.cookies.by_name().items()
            session.id_cookies = {name: text for name, text in cookies if _BARE_ID.fullmatch(text)}
        session.is_open = True

    def check_id(self, session: Session, response: HttpResponse) -> None:
        """Stop if the application answered in another session than the one that it was sent."""
        issuer = self._issuer
        if issuer and issuer.rotates:
            session.id = issued(issuer, response, session.cookies) or session.id
            return
        for name, value in session.id_cookies.items():
            if session.cookies.by_name().get(name, value) != value:
                raise Fault("fatal", _NEW_COOKIE.format(name))
        placeholder = "session" if issuer else "conversation"
        sent = session.id if issuer else session.conversation
        if sent is None or not self._names[placeholder]:
            return
        named = [
            value for name, value in _fields(response) if _plain(name) in self._names[placeholder]
        ]
        # If the opening request calls the session just `id`, a reply's `id` is the message's own.
        is_ambiguous = issuer and issuer.url and issuer.id and not _plain(issuer.id.split(".")[-1])
        if issuer and not is_ambiguous:
            named.append(issued(issuer, response, session.cookies))
        answered = {str(value) for value in named if _is_id(value)}
        if answered and str(sent) not in answered:
            advice = (
                "it has lost or ignored the session; check where {{session}} goes"
                if issuer
                else "if it issues its own ids, read them with `session` and send {{session}}"
            )
            raise Fault("fatal", f"the application answered under another session id; {advice}")


_NO_COOKIE = (
    "the application set no cookie that applies to `url`, so it cannot know the conversation; "
    "check `session`, and use https if the cookie is marked Secure"
)
_NEW_COOKIE = (
    "the application answered under another session id, in the cookie `{}`; if the session is in "
    "another cookie, name it in `session.cookie`; if its id always changes, set `session.rotates`"
)


def issued(issuer: Issuer, response: HttpResponse, cookies: Cookies) -> Id | None:
    """The token or session id in a response."""
    if issuer.path:
        found = map(compile_path(issuer.path).search, _documents(response))
    elif issuer.header:
        found = map(response.headers.get, [issuer.header])
    else:
        found = map(cookies.by_name().get, [str(issuer.cookie)])
    return next(filter(_is_id, found), None)


def _is_id(value: object) -> bool:
    return type(value) in (str, int) and value != ""


def _documents(response: HttpResponse) -> list[Any]:
    if isinstance(response, StreamedResponse):
        return [event.json for event in response.events]
    return [response.json]


def _fields(response: HttpResponse) -> Iterator[tuple[str, object]]:
    """The headers, and the outer fields of the body or of the first and last few events."""
    yield from response.headers.items()
    documents = _documents(response)
    for document in documents[:3] + documents[3:][-3:]:
        for name, value in document.items() if isinstance(document, Mapping) else ():
            yield from value.items() if isinstance(value, dict) else [(name, value)]


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    """`X-Thread-Id`, `threadId` and the path segment `threads` are all `thread`."""
    return re.sub(r"^x-|[^a-z]|(id|s)$", "", name.lower())
