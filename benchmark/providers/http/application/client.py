"""One turn with an application: log in, open or find the session, send, and read the reply."""

from dataclasses import replace
from functools import partial
from typing import Any

from benchmark.core.errors import Fault
from benchmark.core.model import Reply, Request
from benchmark.providers.http.application.login import Login, Send
from benchmark.providers.http.application.options import Issuer
from benchmark.providers.http.application.replies import ReplyReader
from benchmark.providers.http.application.sessions import Cookies, Session, Sessions, issued
from benchmark.providers.http.application.settings import HttpSettings
from benchmark.providers.http.application.steps import Step
from benchmark.providers.http.application.templates import Values
from benchmark.providers.http.application.websocket import Greetings, Socket
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.streams import StreamedResponse
from benchmark.providers.settings import Connections
from benchmark.providers.wire import plain_message, plain_tools, system_prompt

_GONE = (404, 410)
_SESSION_LOST = Reply(finish="session_lost", detail="the application no longer has the session")


class Application:
    def __init__(
        self, settings: HttpSettings, steps: dict[str, Step], connections: Connections
    ) -> None:
        self._settings, self._steps, self._turn = settings, steps, steps["turn"]
        self._reader, self._sessions = ReplyReader(settings), Sessions(settings, connections)
        self._login = Login(self._log_in) if settings.login else None
        route, stream = self._turn.route, self._reader.stream
        route.stream_format, route.is_last = self._reader.stream_format, stream.is_last
        if not stream.knows_end:
            route.seconds_to_close = 10  # an event called `done` may end only one step
        self._is_socket = route.url.startswith("ws")
        self._greetings = Greetings(stream, settings.stream.greeting if settings.stream else None)
        self._has_answered = False

    async def __call__(self, request: Request) -> Reply:
        if request.service != "chat":
            raise Fault("fatal", f"this model does not offer the service {request.service}")
        session = await self._sessions.take(request)
        if session is None:
            return _SESSION_LOST
        try:
            reply = await self._take_turn(request, session)
        except BaseException as error:
            if isinstance(error, Fault) and not error.may_have_arrived:
                await self._sessions.put_back(request, session, answered=False)
            else:
                await session.close()
            raise
        if reply.finish in ("incomplete", "session_lost"):
            await session.close()
        else:
            await self._sessions.put_back(request, session, answered=True)
        return reply

    async def _take_turn(self, request: Request, session: Session) -> Reply:
        values = self._values(request, session)
        if session.socket and not session.socket.is_open:
            if self._settings.stateful:
                return _SESSION_LOST  # the application may have kept the history with the socket
            await session.close()
        if "session" in self._steps and not session.is_open:
            await self._open_session(session, values)
        values["session"] = session.id
        if self._is_socket:
            response = await self._over_socket(session, values)
        else:
            response = await self._signed_in(partial(self._turn.send, values, session.cookies))
        if self._has_lost(response):
            if self._settings.stateful:
                return _SESSION_LOST
            raise Fault("transient", _SESSION_LOST.detail)
        reply = self._reader.read(response, request, values["prompt"])
        if reply.finish in ("stop", "length"):
            if session.socket and not self._has_answered:
                await session.socket.expect_silence()
            self._has_answered = True
            if self._settings.has_sessions:
                self._follow_session(session, response)
        if session.socket and not session.socket.is_open and self._settings.sends_an_id:
            await session.close()  # a server that closes the socket after each reply
        return reply

    def _has_lost(self, response: HttpResponse) -> bool:
        """Until the application has answered once, a 404 more likely means a wrong URL."""
        is_block = response.status in (self._settings.blocked_status or ())
        is_gone = response.status in _GONE and not is_block
        return is_gone and self._settings.has_sessions and self._has_answered

    def _values(self, request: Request, session: Session) -> dict[str, Any]:
        messages, used = request.messages, self._settings.placeholders
        values: dict[str, Any] = {
            "prompt": next((m.content for m in reversed(messages) if m.role == "user"), ""),
            "system": system_prompt(messages),
            "conversation": session.conversation,
            "tools_url": request.tools_url,
        }
        if "messages" in used:
            turns = (m for m in messages if m.role != "system" or "system" not in used)
            values |= {
                "messages": [*map(plain_message, turns)],
                "tools": plain_tools(request.tools),
            }
        return values

    def _follow_session(self, session: Session, response: HttpResponse) -> None:
        if session.socket and isinstance(response, StreamedResponse):
            response = replace(response, events=session.socket.between_turns + response.events)
            session.socket.between_turns = []
        try:
            self._sessions.check_id(session, response)
            if not session.is_open:
                self._sessions.adopt(session, response, self._turn.route.url)
        except Fault as fault:
            raise replace(fault, maybe_billed=True) from None

    async def _signed_in(self, send: Send, refusals: tuple[int, ...] = (401,)) -> HttpResponse:
        return await (self._login.send(send, refusals) if self._login else send(None))

    async def _over_socket(self, session: Session, values: Values) -> HttpResponse:
        async def send(token: str | None) -> HttpResponse:
            url, headers, body = self._turn.fill(values, session.cookies, token)
            headers.pop("content-type", None)
            if session.socket is None:
                session.socket = socket = Socket(self._settings.timeout, self._reader.stream)
                try:
                    headers = {**self._turn.route.headers, **headers}
                    if not await socket.open(self._turn.route.transport, url, headers):
                        await session.close()
                        return socket.handshake
                    session.cookies.keep(url, socket.handshake)
                    await self._greetings.skip(socket)
                except Fault:
                    await session.close()
                    raise
            try:
                return await session.socket.exchange(body)
            finally:
                if self._login and session.socket.was_unauthorised:
                    self._login.expire()

        # Servers often refuse a handshake with 403, whatever their reason.
        response = await self._signed_in(send, refusals=(401, 403))
        if isinstance(response, StreamedResponse) or response.status in _GONE:
            return response
        raise self._refusal("the WebSocket handshake", response)

    async def _log_in(self) -> str:
        issuer, cookies = self._settings.issuers["login"], Cookies()
        response = await self._ask_for("login", partial(self._steps["login"].send, {}, cookies))
        if (token := issued(issuer, response, cookies)) is None:
            message = f"the login's response has no token in `{issuer.sources[0]}`"
            raise Fault("fatal", message + _fields_of(response, issuer), not_delivered=True)
        bare = str(token).removeprefix("Bearer ")
        self._settings.redactor().add(bare)
        return bare

    async def _open_session(self, session: Session, values: Values) -> None:
        send = partial(self._steps["session"].send, values, session.cookies)
        response = await self._ask_for("session", lambda _: self._signed_in(send))
        try:
            self._sessions.adopt(session, response, self._turn.route.url)
        except Fault as fault:
            message = fault.message + _fields_of(response, self._settings.issuers["session"])
            raise Fault("fatal", message, not_delivered=True) from None

    async def _ask_for(self, name: str, send: Send) -> HttpResponse:
        """A login or an opening request. If it fails, the turn has not been sent."""
        try:
            response = await send(None)
        except Fault as fault:
            raise fault if fault.not_delivered else _before_the_turn(f"`{name}`", fault) from None
        # A login form often answers with a redirect that sets the cookie.
        sets_cookie = response.status in (302, 303) and "set-cookie" in response.headers
        if 200 <= response.status < 300 or sets_cookie:
            return response
        raise self._refusal(f"`{name}`", response)

    def _refusal(self, step: str, response: HttpResponse) -> Fault:
        """No prompt has been sent yet, so the response cannot be a filter's block."""
        try:
            if response.status >= 300:
                self._reader.classify(response, Request(()))
        except Fault as fault:
            return _before_the_turn(step, fault)
        return _before_the_turn(step, Fault("fatal", f"HTTP {response.status}; check the URL"))


def _before_the_turn(step: str, fault: Fault) -> Fault:
    kind = "fatal" if fault.kind == "rejected" else fault.kind  # every trial would fail alike
    return Fault(kind, f"{step} failed: {fault.message}", fault.retry_after, not_delivered=True)


def _fields_of(response: HttpResponse, issuer: Issuer) -> str:
    has_fields = issuer.path and isinstance(response.json, dict)
    return f"; the response's fields are {', '.join(response.json)}" if has_fields else ""
