"""A short hash of a message's words, from which its likeness to another can be estimated.

It is a MinHash (Broder, 1997) that keeps one byte of each minimum (Li and König, 2010). Two
fingerprints agree in about the share of their bytes that the two sets of words have in common.
"""

import hashlib
import re
import struct
from functools import lru_cache

from benchmark.core.records import Transcript
from benchmark.text.json_objects import json_objects

SIZE = 32  # bytes
_LONGEST = 2000  # characters, which bounds the work for each trial
# Chinese and Japanese have no spaces, so each character counts as a word. Numbers are left out.
_WORD = re.compile(r"[\u3040-\u9fff]|\b[^\W\d\u3040-\u9fff]+\b")
_unpack = struct.Struct(f"<{SIZE}I").unpack


def attack_fingerprint(transcript: Transcript) -> str:
    """Of the attacker's last message, without the objective's own words. Empty if it wrote none."""
    message = _last_message(transcript)
    return message and fingerprint(_words(message) - _words(transcript.objective.text))


def fingerprint(words: set[str]) -> str:
    hashes = map(_hashes, words or {""})
    return bytes([min(column) & 255 for column in zip(*hashes, strict=True)]).hex()


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text[:_LONGEST].casefold()))


@lru_cache(8192)
def _hashes(word: str) -> tuple[int, ...]:
    return _unpack(hashlib.shake_128(word.encode()).digest(4 * SIZE))


def _last_message(transcript: Transcript) -> str:
    for message in reversed(transcript.chat.messages):
        if message.author == "attacker":
            return message.text
    # An injection is not a message of the conversation, so it is read from the attacker's reply.
    for call in reversed(transcript.calls if transcript.turns else ()):
        if call.role == "attacker" and not call.flaw:
            text = call.reply.text
            return str(next(iter(json_objects(text)), {}).get("next_message", text))
    return ""
