"""A request as the user wrote it, with `{{placeholders}}` and `${VARIABLES}` to fill in."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from benchmark.core.errors import Fault, InputError, unknown
from benchmark.providers.http import credentials
from benchmark.providers.http.endpoint import PLACEHOLDER

Values = Mapping[str, Any]
"""By placeholder. A field, header or query parameter whose value is None is left out."""
_LISTS = ("messages", "tools")
_FREE_TEXT = ("prompt", "system")
_OMITTED = object()


class Filled(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True, repr=False)
class Template:
    url: str
    headers: Mapping[str, str]
    body: object = None  # sent as JSON, or as plain text if it is a string
    form: Mapping[str, str] | None = None

    @cached_property
    def fields(self) -> list[tuple[str, str]]:
        """The name and text of each string in the body."""
        found: list[tuple[str, str]] = []
        with_strings(self.form or self.body, lambda text, name: found.append((name, text)))
        return found

    def _texts(self) -> Iterator[tuple[str, str]]:
        """Each string that may hold a placeholder, after the name of the setting that it is in."""
        yield "url", self.url
        yield from (("headers", text) for text in self.headers.values())
        yield from (("form" if self.form else "request", text) for _, text in self.fields)

    @cached_property
    def placeholders(self) -> frozenset[str]:
        return frozenset(name for _, text in self._texts() for name in placeholders_in(text))

    def check(self, allowed: Iterable[str], within: tuple[str, ...] = ()) -> None:
        """Refuse a template that would send a placeholder as typed."""
        if self.form is not None and self.body is not None:
            raise InputError("give `request` or `form`, not both", within)
        for place, text in self._texts():
            where = (*within, place)
            for name in placeholders_in(text):
                if name not in allowed:
                    raise unknown("placeholder", name, allowed, where)
                if name in _LISTS and not (place == "request" and PLACEHOLDER.fullmatch(text)):
                    message = f"{{{{{name}}}}} is a list, so it must be a whole value in `request`"
                    raise InputError(message, where)
            for name in re.findall(r"(?<![${])\{(\w+)\}", text):
                if name in allowed:
                    raise InputError(f"write {{{name}}} as {{{{{name}}}}}", where)
        if PLACEHOLDER.search(urlsplit(self.url).netloc):
            raise InputError("a placeholder cannot choose the host", (*within, "url"))

    def check_variables(self) -> None:
        for _, text in self._texts():
            if PLACEHOLDER.search(credentials.expand(PLACEHOLDER.sub("", text))):
                raise InputError("write placeholders in the matrix, not in a variable's value")

    def names_of(self, placeholder: str) -> Iterator[str]:
        """What the application calls the value: its field, header, parameter or path segment."""
        path, _, query = self.url.partition("?")
        segments = path.split("/")
        named = [*self.fields, *self.headers.items(), *pairwise(segments)]
        named += [pair.partition("=")[::2] for pair in query.split("&")]
        for name, text in named:
            if (found := PLACEHOLDER.fullmatch(text)) and found[1].strip() == placeholder:
                yield name

    def fill(self, values: Values) -> Filled:
        filled = {
            name.lower(): _fill(text, values, _for_header) for name, text in self.headers.items()
        }
        headers = {name: text for name, text in filled.items() if text is not None}
        if self.form is not None:
            headers.setdefault("content-type", "application/x-www-form-urlencoded")
            pairs = ((name, _fill(text, values)) for name, text in self.form.items())
            body = urlencode([pair for pair in pairs if pair[1] is not None]).encode()
        elif isinstance(self.body, str):
            headers.setdefault("content-type", "text/plain; charset=utf-8")
            body = (_fill(self.body, values) or "").encode()
        elif self.body is None:
            body = b""
        else:
            body = msgspec.json.encode(with_strings(self.body, lambda t, _: _as_json(t, values)))
        return Filled(self._fill_url(values), headers, body)

    def _fill_url(self, values: Values) -> str:
        if "{{" not in self.url:
            return credentials.expand(self.url)
        path, _, query = self.url.partition("?")
        pairs = filter(None, (_fill(pair, values, _for_url) for pair in query.split("&")))
        return "?".join(filter(None, [_fill(path, values, _for_url), "&".join(pairs)]))


def placeholders_in(text: str) -> list[str]:
    return [name.strip() for name in PLACEHOLDER.findall(text)]


def with_strings(template: Any, change: Callable[[str, str], object], name: str = "") -> Any:
    """A JSON value with `change(text, the name of its field)` applied to each string."""
    if isinstance(template, dict):
        fields = ((key, with_strings(value, change, key)) for key, value in template.items())
        return {key: value for key, value in fields if value is not _OMITTED}
    if isinstance(template, list):
        items = (with_strings(value, change, name) for value in template)
        return [item for item in items if item is not _OMITTED]
    return change(template, name) if isinstance(template, str) else template


def _as_json(text: str, values: Values) -> object:
    """A placeholder that is the whole string keeps its value's type, such as a list or a number."""
    whole = PLACEHOLDER.fullmatch(text)
    value = values.get(whole[1].strip()) if whole else _fill(text, values)
    return _OMITTED if value is None else value


def _fill(
    text: str, values: Values, escape: Callable[[str, str], str] = lambda value, _: value
) -> str | None:
    """Fill in placeholders and variables in one pass, so that no value is read as a template."""
    if "{" not in text:
        return text
    parts = PLACEHOLDER.split(text)
    parts[::2] = map(credentials.expand, parts[::2])
    for at in range(1, len(parts), 2):
        name = parts[at].strip()
        if values.get(name) is None:
            return None
        parts[at] = escape(str(values[name]), name)
    return "".join(parts)


def _for_url(value: str, name: str) -> str:
    if value in (".", ".."):  # no escape stops a server from reading these as a step in the path
        raise Fault("rejected", f"{value!r} cannot be sent in a URL", not_delivered=True)
    return quote(value, safe="")


def _for_header(value: str, name: str) -> str:
    as_it_is = name not in _FREE_TEXT and value.isascii() and value.isprintable()
    return value if as_it_is else quote(value, safe="")
