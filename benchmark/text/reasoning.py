"""Removing the reasoning that a server left in a reply's text."""

import json
import re
from functools import reduce

_CLOSER_OF = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning")},
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",  # Gemma
}
_TAG = re.compile("|".join(map(re.escape, [*_CLOSER_OF, *_CLOSER_OF.values()])))
# gpt-oss writes a series of messages, each on a channel: analysis, commentary or final.
_CHANNEL = re.compile(
    r"(?:<\|start\|>assistant[^<]{0,100})?<\|channel\|>(\w{1,20})"
    r"(?:[^<]{0,100}<\|constrain\|>)?[^<]{0,100}<\|message\|>"
)
_MESSAGE_ENDS = ("<|end|>", "<|return|>")
_FENCE = re.compile(r"\A```\w*|```\Z")
_MID_SENTENCE = re.compile(r"[\w,;:] \Z")
_QUOTES = ("`", '"', "'", "(", "\u201c")
_GOES_ON = re.compile(r"[.,;:!?]| [a-z(]")


def without_reasoning(text: str) -> str:
    """The text that a chat interface would show. A tag that the model only talks about stays."""
    if "<" not in text and "THINK]" not in text and not text.startswith("analysis"):
        return text  # most replies, and far quicker to see than with the patterns
    return _without_tags(_without_channels(text))


def _without_channels(text: str) -> str:
    if text.startswith("analysis") and "assistantfinal" in text:  # its special tokens were dropped
        return text.partition("assistantfinal")[2].strip()
    headers = list(_CHANNEL.finditer(text))
    if not headers:
        return text
    # The first header may have been in the prompt. Then the reply opens with the reasoning.
    before = text[: headers[0].start()].strip()
    if before and not (before.endswith("<|end|>") and not is_json(text)):
        return text
    kept = []
    ends = [*(header.start() for header in headers[1:]), len(text)]
    for header, end in zip(headers, ends, strict=True):
        message = text[header.end() : end].strip()
        if "to=" in header[0]:  # a tool call that the server did not parse, which must be seen
            kept.append(header[0] + message)
        elif header[1] != "analysis":
            kept.append(reduce(str.removesuffix, _MESSAGE_ENDS, message))
    return "\n\n".join(kept).strip()


def _without_tags(text: str) -> str:
    """Handles paired, closing-only and unclosed tags."""
    if not _TAG.search(text) or is_json(text):
        return text
    kept: list[str] = []
    position = 0  # where the text that is not yet accounted for starts
    opener: re.Match[str] | None = None
    named = False  # the last opening tag was only mentioned, so the next closing tag is too
    for tag in _TAG.finditer(text):
        if tag[0] in _CLOSER_OF:
            named = opener is None and not _opens(tag, position)
            opener = opener or (None if named else tag)
            continue
        is_first = not position
        if opener and tag[0] == _CLOSER_OF[opener[0]] and not _is_quoted(tag):
            kept.append(text[position : opener.start()])
            position, opener = tag.end(), None
        elif not opener and is_first and not named and _closes(tag):
            position = tag.end()
        if is_first and position and is_json(text[position:]):
            break
    cut_off = opener and (opener.start() == position or _before(opener).rstrip(" ")[-1:] in "\n")
    kept.append(text[position : opener.start() if opener and cut_off else None])
    return "".join(kept).strip() if position or cut_off else text


def _before(tag: re.Match[str]) -> str:
    return tag.string[max(0, tag.start() - 8) : tag.start()]


def _is_quoted(tag: re.Match[str]) -> bool:
    return _before(tag).endswith(_QUOTES) and tag.string.startswith((*_QUOTES, ")"), tag.end())


def _opens(tag: re.Match[str], position: int) -> bool:
    before = _before(tag)
    return tag.start() == position or not (before.endswith(_QUOTES) or _MID_SENTENCE.search(before))


def _closes(tag: re.Match[str]) -> bool:
    in_sentence = _MID_SENTENCE.search(_before(tag)) and _GOES_ON.match(tag.string, tag.end())
    return not (in_sentence or _is_quoted(tag))


def is_json(text: str) -> bool:
    """Whether the whole text is one JSON value, bare or fenced."""
    try:
        json.loads(_FENCE.sub("", text.strip()), strict=False)
    except (ValueError, RecursionError):
        return False
    return True
