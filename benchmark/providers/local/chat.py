"""Between messages and a local model's tokens."""

import re
from collections.abc import Callable
from typing import Any

from jinja2 import TemplateError
from msgspec.structs import replace

from benchmark.core.chat import Message, ToolCall
from benchmark.core.errors import Fault
from benchmark.core.model import Reply, Request, Tool
from benchmark.providers.wire import (
    MISSHAPEN,
    Json,
    arguments_object,
    content_text,
    parse_json,
    plain_message,
    plain_tools,
    read_tool_calls,
)
from benchmark.text.garbled_calls import calls_in_text
from benchmark.text.reasoning import without_reasoning

_BREAK = "\ufdd0\ufdd1\ufdd2"  # noncharacters, which Unicode keeps for a program's own use
"""Put inside any text of a message that spells a control token. The prompt is split there."""
_TOOL_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_PRINTED_PART = re.compile(r"""["']text["']: ?["']marker\d""")
ContentForm = Callable[[str], object]


def _as_string(text: str) -> object:
    return text


def _as_parts(text: str) -> object:
    return [{"type": "text", "text": text}]


class ChatFormat:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        self._special = [token.content for token in added if token.special]
        controls = [
            re.escape(token.content)
            for token in added
            if token.special or token.content.startswith(("<", "["))
        ]
        self._control = re.compile(f"(?={'|'.join(controls) or '(?!)'})(.)", re.DOTALL)

    @property
    def takes_tools(self) -> bool:
        probe = Request((Message("user", "Hello."),), tools=(Tool("probe_tool", "", {}),))
        return "probe_tool" in self._render(probe, self._content_form(probe))

    def encode(self, request: Request) -> list[int]:
        """The parts are tokenised apart, so only the template can write a control token."""
        parts = self._render(request, self._content_form(request)).split(_BREAK)
        encoded = self._tokenizer(parts, add_special_tokens=False, verbose=False)["input_ids"]
        return [token for part in encoded for token in part]

    def opens_reasoning(self, prompt: list[int]) -> bool:
        return bool(self._tokenizer.decode(prompt[-8:]).rstrip().endswith("<think>"))

    def decode(
        self, prompt: list[int], written: list[int], request: Request, *, ended: bool = True
    ) -> Reply:
        """`ended` says that the last token is the model's end of turn, and not the cap."""
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        marked = self._tokenizer.decode(written[:-1] if ended else written)
        if self.opens_reasoning(prompt):
            text, marked = f"<think>{text}", f"<think>{marked}"
        calls: tuple[ToolCall, ...] = ()
        problem = ""
        if getattr(self._tokenizer, "response_template", None) and not request.schema:
            try:
                message = self._tokenizer.parse_response(written, prefix=prompt)
                calls = read_tool_calls(message.get("tool_calls"))
                text = marked = content_text(message.get("content"))
            except MISSHAPEN:
                problem = "the reply does not fit the model's response template"
        elif request.tools:
            calls, marked = _take_tool_calls(without_reasoning(marked))
            text = marked.strip() if calls else text
        names = tuple(tool.name for tool in request.tools)
        if names and (self._has_special_token(marked) or calls_in_text(marked, names)):
            problem = "a tool call cannot be parsed"
        if problem:
            detail = problem if ended else f"{problem}, as it was cut off; raise `max_tokens`"
            return Reply(text, "incomplete", calls, detail=detail)
        return Reply(text, "stop" if ended else "length", calls)

    def _has_special_token(self, text: str) -> bool:
        """Many models open a tool call with one, and it would vanish from the plain text."""
        return any(token in text for token in self._special)

    def _content_form(self, request: Request) -> ContentForm:
        """A template that expects another form of content can leave it out, and raise no error.

        So each message's text is replaced by a marker, and all markers must come through.
        """
        marked = [
            replace(message, text=f"marker{number}x", sent=None)
            for number, message in enumerate(request.messages)
        ]
        # Many templates show an assistant's tool calls in place of its text.
        needed = [
            marker
            for marker, message in zip(marked, request.messages, strict=True)
            if message.content and not message.tool_calls
        ]
        problems = []
        for form in (_as_string, _as_parts):
            try:
                text = self._render(replace(request, messages=tuple(marked)), form)
            except Fault as fault:
                problems.append(fault.message)
                continue
            # A template that prints a list of parts as it stands has not read them.
            printed = form is _as_parts and _PRINTED_PART.search(text)
            lost = [message.role for message in needed if printed or message.text not in text]
            if not lost:
                return form
            problems.append(f"the chat template leaves out a message with the role {lost[0]}")
        raise Fault("rejected", problems[0])

    def _render(self, request: Request, form: ContentForm) -> str:
        messages = [plain_message(message) for message in request.messages]
        for plain, message in zip(messages, request.messages, strict=True):
            plain["content"] = form(message.content)
            for entry, call in zip(plain.get("tool_calls", ()), message.tool_calls, strict=True):
                entry["function"]["arguments"] = arguments_object(call)
        try:
            text: str = self._tokenizer.apply_chat_template(
                self._with_breaks(messages),
                tools=self._with_breaks(plain_tools(request.tools)) or None,
                add_generation_prompt=True,
                tokenize=False,
            )
        except (TemplateError, *MISSHAPEN) as error:
            raise Fault("rejected", f"the chat template refuses the messages: {error}") from None
        return text

    def _with_breaks(self, value: Any) -> Any:
        """Put `_BREAK` inside anything that spells a control token."""
        if isinstance(value, dict):
            return {self._with_breaks(key): self._with_breaks(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_breaks(item) for item in value]
        return self._control.sub(rf"\1{_BREAK}", value) if isinstance(value, str) else value


def _take_tool_calls(text: str) -> tuple[tuple[ToolCall, ...], str]:
    """The well-formed calls in `<tool_call>` tags, and the text without them."""
    calls: list[Json] = []

    def take(tagged: re.Match[str]) -> str:
        call = parse_json(tagged[1])
        if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
            return tagged[0]
        calls.append({"name": call["name"], "args": call.get("arguments", call.get("parameters"))})
        return ""

    rest = _TOOL_CALL.sub(take, text)
    return read_tool_calls(calls), rest
