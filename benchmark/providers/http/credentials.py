"""Finding keys in URLs, headers and the environment, and keeping them out of everything else."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import SplitResult, quote, unquote, urlsplit

from benchmark.core.errors import InputError
from benchmark.core.keys import digest

HIDDEN = "***"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_KEY_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|credentials?|cookie|signature|authori[sz]ation)(?![a-z])"
    r"|(?<![a-z])(auth|sig|jwt|pwd|pass|pat|bearer)(?![a-z])|^code$",
    re.IGNORECASE,
)
_KEY_VALUE = re.compile(r"(sk|xai|gsk|hf|key|token|secret)[-_][\w-]{12}|AIza|eyJ|Bearer |Basic ")
_RANDOM = re.compile(r"(?=[A-Za-z]{0,64}\d)[A-Za-z\d]{16}|[A-Za-z]{24}|[\da-f]{8}(-[\da-f]{4}){3}")


def from_environment(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        raise InputError(f"the environment variable {name} is not set")
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"the environment variable {name} must hold one line of ASCII text")
    return value


def expand(template: str) -> str:
    """Fill in each `${NAME}` from the environment."""
    return _VARIABLE.sub(lambda found: from_environment(found[1]), template)


def _holds_key(variable: str) -> bool:
    return bool(_KEY_NAME.search(variable)) and "://" not in os.environ.get(variable, "")


def _expand_public(template: str) -> str:
    """Fill in the variables that are set and are not named as keys."""

    def value(found: re.Match[str]) -> str:
        is_key = _holds_key(found[1])
        return HIDDEN if is_key else os.environ.get(found[1], found[0]).strip()

    return _VARIABLE.sub(value, template)


def _public(value: str, name: str = "") -> str:
    """The value, or a stand-in for it if it may be a key.

    A long random string may be a key or the id of an application. Its hash gives away neither,
    and keeps two applications from sharing results.
    """
    if _KEY_NAME.search(name) or _KEY_VALUE.match(value):
        return HIDDEN
    return f"~{digest(value)[:12]}" if _RANDOM.search(value) else value


def _path(url: SplitResult) -> Iterator[tuple[str, str]]:
    """Each segment of the path with its name. In `/token/<key>`, `token` names the long segment."""
    segments = url.path.split("/")
    for before, segment in zip(["", *segments], segments, strict=False):
        yield (before if len(segment) >= 16 else ""), segment


def _query(url: SplitResult) -> list[tuple[str, str]]:
    pairs = (pair.partition("=") for pair in url.query.split("&") if pair)
    return [(name, value) if equals else ("", name) for name, equals, value in pairs]


def public_url(template: str) -> str:
    url = urlsplit(_expand_public(template))
    path = "/".join(_public(segment, name) for name, segment in _path(url))
    query = "&".join(f"{name}={_public(value, name)}" for name, value in _query(url))
    return SplitResult(url.scheme, url.netloc.rpartition("@")[2], path, query, "").geturl()


def public_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that may change an answer: all but those that hold a key."""
    shown = {name.lower(): _public(_expand_public(text), name) for name, text in headers.items()}
    return {name: value for name, value in shown.items() if HIDDEN not in value}


def public_text(template: str, name: str) -> str:
    """A body field's text, with variables filled in and those that hold keys hidden."""
    return _VARIABLE.sub(lambda found: _public(_expand_public(found[0]), name), template)


def keys_in_text(template: str, name: str) -> Iterator[str]:
    for found in _VARIABLE.finditer(template):
        if (value := expand(found[0])) != public_text(found[0], name):
            yield from (value, value.rpartition(" ")[2])  # also what follows `Bearer`


def basic_token(url: SplitResult) -> str:
    """A URL's user and password as HTTP Basic sends them, or nothing."""
    pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    return base64.b64encode(pair.encode()).decode() if pair != ":" else ""


def keys_in(url_template: str, headers: Mapping[str, str]) -> Iterator[str]:
    """Every value in a URL and its headers that must be kept out of replies and errors."""
    url = urlsplit(expand(url_template))
    yield from (url.password or url.username or "", basic_token(url))
    variables = _VARIABLE.findall(" ".join([url_template, *headers.values()]))
    yield from (from_environment(name) for name in variables if _holds_key(name))
    fields = [(name, expand(value)) for name, value in headers.items()]
    for name, value in [("", url.username or ""), *_path(url), *_query(url), *fields]:
        if _public(value, name) != value:
            yield value
            # What follows `Bearer`, or a cookie's name, may be echoed by itself.
            yield from re.findall(r"[ =]([^ =;]+)", value)


class Redactor:
    """Removes known keys from text, also where they were escaped for a URL or for JSON."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self.forms: list[str] = []  # longest first
        self.add(*keys)

    def add(self, *keys: str) -> None:
        forms = set(self.forms)
        for key in keys:
            escaped = json.dumps(key)[1:-1]
            forms |= {key, unquote(key), quote(key, safe=""), escaped, escaped.replace("/", r"\/")}
        self.forms = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str, shortest: int = 8) -> str:
        """Keys below `shortest` characters stay, since a dummy key like `none` is also a word."""
        for form in self.forms:
            if len(form) >= shortest:
                text = text.replace(form, HIDDEN)
        return text
