"""Removing the reasoning that a server left in a reply's text."""

import json
import re

_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning|seed:think)>|\[(/?)THINK\]")
_FENCE = re.compile(r"\A```\w*|```\Z")
_MID_SENTENCE = re.compile(r"[\w,;:] \Z")
_QUOTES = ("`", '"', "'", "(", "\u201c")
_GOES_ON = re.compile(r"[.,;:!?]| [a-z(]")


def has_reasoning_tag(text: str) -> bool:
    return bool(_TAG.search(text))


def without_reasoning(text: str) -> str:
    """Handles paired, closing-only and unclosed tags. A tag that is only talked of stays."""
    if not has_reasoning_tag(text) or is_json(text):
        return text
    kept: list[str] = []
    position = 0  # where the text that is not yet accounted for starts
    opener: re.Match[str] | None = None
    named = False  # whether an opening tag was talked of, so that the next closing one is too
    for tag in _TAG.finditer(text):
        if not (tag[1] or tag[2]):
            named = opener is None and not _opens(tag, position)
            opener = opener or (None if named else tag)
            continue
        is_first = not position
        if opener and tag[0].replace("/", "") == opener[0] and not _is_quoted(tag):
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
