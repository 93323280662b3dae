"""Using OpenAI's prompt cache, in Chat Completions and in Responses.

From GPT-5.6 on, it writes the whole of each request, at a quarter above the input price, and
matches a later request only where a write ended.
"""

import re

from benchmark.core.keys import digest
from benchmark.core.model import Request
from benchmark.providers.http.vendor import preamble_tokens
from benchmark.providers.wire import Json, system_prompt

_FEWEST_CACHED_TOKENS = 1024
_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.[6-9]|[6-9])")


def cache_fields(request: Request) -> Json:
    # Requests with one key go to one cache, but a busy key is spread over several. So
    # conversations share a key only if their common start is long enough to be cached.
    is_shared = preamble_tokens(request) >= _FEWEST_CACHED_TOKENS
    opening = next((m.content for m in request.messages if m.role == "user" and not is_shared), "")
    tools = [tool.name for tool in request.tools]
    fields: Json = {"prompt_cache_key": digest(system_prompt(request.messages), tools, opening)}
    if request.role == "judge":  # a verdict is asked for once, so its transcript is not written
        fields["prompt_cache_options"] = {"mode": "explicit"}
    return fields


def mark_system_prompt(messages: list[Json], model: str, request: Request, part: str) -> None:
    """End a write after a long system prompt, so that other conversations can read it."""
    first = messages[0]
    can_mark = first.get("role") == "system" and _TAKES_BREAKPOINTS.match(model)
    if can_mark and preamble_tokens(request) >= _FEWEST_CACHED_TOKENS:
        breakpoint_ = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        first["content"] = [{"type": part, "text": first["content"]} | breakpoint_]
