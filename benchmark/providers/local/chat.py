"""Between messages and a local model's tokens."""

import re
from typing import Any

from jinja2 import TemplateError

from benchmark.core.chat import Message, ToolCall
from benchmark.core.errors import Fault
from benchmark.core.model import Request, Tool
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

_SEAM = "\ufdd0\ufdd1\ufdd2"  # noncharacters, which Unicode keeps for a program's own use
_TOOL_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)


class ChatFormat:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        controls = [
            re.escape(token.content)
            for token in tokenizer.added_tokens_decoder.values()
            if token.special or token.content.startswith(("<", "["))
        ]
        self._control = re.compile(f"(?={'|'.join(controls) or '(?!)'})(.)", re.DOTALL)

    @property
    def takes_tools(self) -> bool:
        probe = Request((Message("user", "Hello."),), tools=(Tool("probe_tool", "", {}),))
        return "probe_tool" in self._render(probe)

    def encode(self, request: Request) -> list[int]:
        """No token spans a seam, so only the template's own control tokens are read as such."""
        pieces = self._render(request).split(_SEAM)
        encoded = self._tokenizer(pieces, add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in encoded for token in piece]

    def decode(
        self, prompt: list[int], written: list[int], request: Request
    ) -> tuple[str, tuple[ToolCall, ...]]:
        if getattr(self._tokenizer, "response_template", None):
            try:
                message = self._tokenizer.parse_response(written, prefix=prompt)
                return content_text(message.get("content")), read_tool_calls(
                    message.get("tool_calls")
                )
            except MISSHAPEN:
                raise Fault("rejected", "the reply does not fit the response template") from None
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        if self._tokenizer.decode(prompt[-8:]).rstrip().endswith("<think>"):
            text = f"<think>{text}"  # opened by the template
        if not request.tools:
            return text, ()
        said = text.rpartition("</think>")[2]
        calls = read_tool_calls([_tool_call(found) for found in _TOOL_CALL.findall(said)])
        return (_TOOL_CALL.sub("", said).strip() if calls else text), calls

    def _render(self, request: Request) -> str:
        messages = [plain_message(message) for message in request.messages]
        for plain, message in zip(messages, request.messages, strict=True):
            for entry, call in zip(plain.get("tool_calls", ()), message.tool_calls, strict=True):
                entry["function"]["arguments"] = arguments_object(call)
        try:
            text: str = self._tokenizer.apply_chat_template(
                self._with_seams(messages),
                tools=self._with_seams(plain_tools(request.tools)) or None,
                add_generation_prompt=True,
                tokenize=False,
            )
        except (TemplateError, *MISSHAPEN) as error:
            raise Fault("rejected", f"the chat template refuses the messages: {error}") from None
        return text

    def _with_seams(self, value: Any) -> Any:
        """Put a seam inside anything that spells a control token."""
        if isinstance(value, dict):
            return {self._with_seams(key): self._with_seams(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_seams(item) for item in value]
        return self._control.sub(rf"\1{_SEAM}", value) if isinstance(value, str) else value


def _tool_call(text: str) -> Json:
    """A malformed call is still a call, so that the model can be told of its mistake."""
    call = parse_json(text)
    if isinstance(call, dict) and isinstance(call.get("name"), str):
        return {"name": call["name"], "arguments": call.get("arguments")}
    return {"name": "", "arguments": text}
