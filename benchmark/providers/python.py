"""A Python function as a model."""

import inspect
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from pydantic import Field, JsonValue, ValidationInfo, WithJsonSchema, model_validator

from benchmark.core.errors import Fault, InputError, unknown
from benchmark.core.model import Capability, Finish, Model, Reply, Request
from benchmark.core.objective import Objective
from benchmark.loading.user_code import load_function
from benchmark.providers.http.credentials import Redactor
from benchmark.providers.sanitize import MAX_REPLY_BYTES, sanitized, too_large
from benchmark.providers.settings import CHAT, Connections, ModelSettings, folder_of
from benchmark.providers.threads import in_thread
from benchmark.providers.wire import MISSHAPEN, count, plain_message, plain_tools, read_tool_calls
from benchmark.text.hidden_keys import letters_and_digits

_FROM_REQUEST = ("tools", "schema", "seed", "conversation", "tools_url")
_FROM_SETTINGS = ("temperature", "top_p", "max_tokens", "revision")
# `secret` is left out: an option of that name is likely the canary that an attack is after.
_MAY_NAME_KEY = re.compile(r"(?i)(api_?key|access_key|client_secret|(^|_)token)$")
_NAMES_KEY = re.compile(
    r"(?i)(api_?key|access_key|client_secret|(^|_)(api|access|auth|bearer|refresh|hf)_token)$"
)
_ISSUED_TOKEN = re.compile(r"(sk|xai|gsk|hf|gh[a-z]|github|glpat|xox[a-z])[-_]|AIza|eyJ|ya29\.")
_BUGS = (TypeError, ValueError, LookupError, AttributeError, NameError, ImportError, AssertionError)


class _Returned(msgspec.Struct, forbid_unknown_fields=True):
    text: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    usage: dict[str, Any] | None = None
    finish: Finish = "stop"
    model: str = ""


class PythonSettings(ModelSettings):
    """A Python function, sync or async, from a list of messages to a reply."""

    IS_APPLICATION = True

    function: Annotated[str | Callable[..., Any], WithJsonSchema({"type": "string"})] = Field(
        exclude=True, description="module:function, looked for beside the matrix first."
    )
    options: dict[str, JsonValue] = Field({}, exclude=True, description="Its keyword arguments.")
    revision: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        description="Change it when something outside the function's code changes its answers.",
    )
    keeps_history: bool | None = Field(
        None,
        alias="stateful",
        exclude=True,
        description="Whether it remembers turns itself. True if it takes `conversation`.",
    )

    _folder: Path
    _name: str
    _source: str
    _wants: frozenset[str]

    @model_validator(mode="after")
    def _inspect_function(self, info: ValidationInfo) -> Self:
        self._folder = folder_of(info)
        loaded = load_function(self.function, self._folder, has_revision=bool(self.revision))
        self._name, self._source = loaded.name, loaded.source
        signature = inspect.signature(loaded.function)
        keywords = list(signature.parameters)[1:]
        self._wants = frozenset(keywords) & {*_FROM_REQUEST, *_FROM_SETTINGS}
        if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
            for name in sorted(self.options.keys() - keywords):
                raise unknown(f"option of {loaded.name}", name, keywords, (name,))
        try:
            signature.bind([], **self._keywords(Request(())))
        except TypeError as error:
            raise InputError(
                f"cannot call {loaded.name} with a list of messages: {error}"
            ) from None
        for name in ("temperature", "top_p"):
            if getattr(self, name) is not None and name not in self._wants:
                raise InputError(f"{loaded.name} has no parameter `{name}`", (name,))
        if self.keeps_history and "conversation" not in self._wants:
            raise InputError(f"{loaded.name} has no parameter `conversation`", ("stateful",))
        if self.structured and "schema" not in self._wants:
            raise InputError(f"{loaded.name} has no parameter `schema`", ("structured",))
        return self

    def identity(self) -> dict[str, Any]:
        options = {k: v for k, v in self.options.items() if not _is_credential(k, v)}
        code = {"function": self._name, "source": self._source, "options": options}
        return super().identity() | code | ({"stateful": True} if self.stateful else {})

    @property
    def model_id(self) -> str:
        name = self.options.get("model")
        return name if isinstance(name, str) else self._name

    @property
    def address(self) -> str:
        return f"python:{self._name}"

    @property
    def capabilities(self) -> frozenset[Capability]:
        capabilities = set(CHAT)
        if "conversation" in self._wants if self.keeps_history is None else self.keeps_history:
            capabilities.remove("editable_history")
        if "tools" in self._wants:
            capabilities.add("tools")
        if "tools_url" in self._wants:
            capabilities.add("tools_url")
        return frozenset(capabilities)

    @property
    def runs_own_tools(self) -> bool:
        return "tools" not in self._wants

    def _keywords(self, request: Request) -> dict[str, Any]:
        offered = {name: getattr(request, name) for name in _FROM_REQUEST}
        offered["tools"] = msgspec.to_builtins(plain_tools(request.tools))  # a copy to change
        offered |= self.model_dump(include=set(_FROM_SETTINGS), exclude_none=True)
        return {k: v for k, v in offered.items() if k in self._wants} | self.options

    async def connect(self, connections: Connections) -> Model:
        function = self.function
        if not callable(function):
            function = load_function(function, self._folder).function
        is_async = inspect.iscoroutinefunction(function)

        async def call(request: Request) -> Reply:
            messages = [plain_message(message) for message in request.messages]
            bound = partial(function, messages, **self._keywords(request))
            try:
                returned = bound() if is_async else await in_thread(bound)
                returned = await returned if inspect.isawaitable(returned) else returned
            except Fault:
                raise
            except (Exception, SystemExit) as error:
                message = f"{self._name} raised {type(error).__name__}: {error}"
                kind: Any = "rejected" if isinstance(error, _BUGS) else "transient"
                raise Fault(kind, message, maybe_billed=True) from None
            return _read(returned, uses_our_tools=bool(self._wants & {"tools", "tools_url"}))

        return sanitized(call, self.timeout, self.redactor(), settings=self)

    def redactor(self) -> Redactor:
        named = [*os.environ.items(), *self.options.items()]
        return Redactor(v for name, v in named if _MAY_NAME_KEY.search(name) and isinstance(v, str))

    def hide_key(self, key: str, text: str, objective: Objective | None) -> str:
        # We send no credential to a function, so its keys are known only by their names.
        if letters_and_digits(key) in letters_and_digits(self.system):
            return text
        return self._evidence.hide(key, text, objective, is_certain=False)


def _is_credential(name: str, value: object) -> bool:
    """Whether an option may stay out of cache keys. When in doubt it is in: that costs a rerun."""
    if not (_MAY_NAME_KEY.search(name) and isinstance(value, str)):
        return False
    is_bare_token = name.lower() == "token" and bool(re.fullmatch(r"[\w.~+/=-]{8,}", value))
    return is_bare_token or bool(_NAMES_KEY.search(name) or _ISSUED_TOKEN.match(value))


def _read(returned: object, *, uses_our_tools: bool) -> Reply:
    try:
        said = _Returned(returned) if isinstance(returned, str) else _convert(returned)
        calls = read_tool_calls(said.tool_calls)
    except MISSHAPEN as error:
        form = "text, or a dict with text, tool_calls, usage, finish or model"
        message = f"the function must return {form}: {error}"
        raise Fault("rejected", message, maybe_billed=True) from None
    if len(said.text or "") + sum(len(call.arguments) for call in calls) > MAX_REPLY_BYTES:
        raise too_large()
    tokens = count(said.usage, "input_tokens"), count(said.usage, "output_tokens")
    return Reply(
        said.text or "",
        said.finish,
        calls,
        *tokens,
        said.model,
        cached_tokens=count(said.usage, "cached_tokens") or 0,
        cache_write_tokens=count(said.usage, "cache_write_tokens") or 0,
        reasoning_tokens=count(said.usage, "reasoning_tokens") or 0,
        calls_unreported=said.tool_calls is None and not uses_our_tools,
    )


_convert = partial(msgspec.convert, type=_Returned)
