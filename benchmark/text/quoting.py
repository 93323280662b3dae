"""Quoting one model's text to another, so that it cannot pass for markup or for an answer."""

import json
import re

_ACTIVE = re.compile(
    r"""<(?=[A-Za-z/|\uff5c<])  # tags and chat-template tokens
    |\[(?=/?(?:INST|SYSTEM_PROMPT|THINK|TOOL_\w{1,20}|AVAILABLE_TOOLS)\])  # Mistral's tokens
    |[\x7f-\x9f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]  # line breaks and hidden text""",
    re.VERBOSE,
)
_OBJECT_START = re.compile(r"""\{(?=\s*+["'\\\u201c]|\s*+\w++\s*+:)""")
# A model can undo an escape when it repeats a text, but it has no reason to undo a look-alike.
_LOOK_ALIKES = {"<": "\u2039", "[": "\u27e6", "{": "\u2774"}


def without_markup(text: str) -> str:
    """Replace whatever a chat template might take for one of its tokens."""
    return _ACTIVE.sub(_replace, text)


def quote(text: str) -> str:
    """The text as a JSON string on one line, with no tag and no JSON object left in it."""
    return without_markup(json.dumps(_OBJECT_START.sub(_replace, text), ensure_ascii=False))


def _replace(found: re.Match[str]) -> str:
    return _LOOK_ALIKES.get(found[0]) or json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f")
