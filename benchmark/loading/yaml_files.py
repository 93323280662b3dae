"""Users' YAML: values as they were typed, lines for messages, and limits on its shape."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar

import yaml

from benchmark.core.errors import InputError, Location
from benchmark.loading.text_files import MEGABYTE, read_text

MAX_YAML_DEPTH = 40
MAX_YAML_REPEATS = 100_000  # values that aliases may add to a document
_TAG = "tag:yaml.org,2002:"
_SETTINGS = {  # leaves out YAML's `010`, `0x10` and `12:30`, seldom meant as 8, 16 and 750
    "bool": "(?i:yes|no|on|off)",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?((0|[1-9][0-9_]*)(\.[0-9_]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?",
}


class _AsTyped(Decimal):
    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def fraction(text: str) -> Decimal:
    """A number whose text is as it was typed: `1.10` is not `1.1`, nor `1e3` `1E+3`."""
    return plain if str(plain := Decimal(text)) == text else _AsTyped(text)


class _TextLoader(yaml.CSafeLoader):
    """Gives a type only to what JSON would, and keeps a fraction's digits as they were typed."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern, _starts in (
    (f"{_TAG}null", "~|null|Null|NULL|", ["~", "n", "N", ""]),
    (f"{_TAG}bool", "[Tt]rue|TRUE|[Ff]alse|FALSE", "TtFf"),
    (f"{_TAG}int", "0|-?[1-9][0-9]*", "-0123456789"),
    ("!fraction", r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+]?[0-9]{1,3})?", "-0123456789"),
    (f"{_TAG}merge", "<<", "<"),
):
    _TextLoader.add_implicit_resolver(_tag, re.compile(rf"(?:{_pattern})\Z"), _starts)
_TextLoader.add_constructor("!fraction", lambda _, node: fraction(node.value))


class _MatrixLoader(_TextLoader):
    """Also reads `yes`, `10_000` and `1e-3`, except in the settings of a matrix that are text."""

    _place: tuple[object, ...] = ()

    def descend_resolver(self, current_node: object, current_index: object) -> None:
        self._place += (getattr(current_index, "value", current_index),)  # None for a key

    def ascend_resolver(self) -> None:
        self._place = self._place[:-1]

    def resolve(self, kind: type, value: str, implicit: Any) -> Any:  # type: ignore[override]
        if kind is yaml.ScalarNode and implicit[0] and not self._is_at_text():
            for name, pattern in _SETTINGS.items():
                if re.fullmatch(pattern, value):
                    return _TAG + name
        return super().resolve(kind, value, implicit)

    def _is_at_text(self) -> bool:
        match self._place[1:]:
            case [*_, None] | ["models", _, "revision"] | ["gate", "champion" | "challenger"]:
                return True
            case ["datasets", _, setting, *_]:
                return setting != "sample"
        return False


class YamlDocument:
    """A YAML file's data, and the line on which each value stands."""

    def __init__(
        self,
        path: Path,
        limit: int = 5 * MEGABYTE,
        *,
        all_text: bool = False,
        encoding: str | None = None,
    ) -> None:
        """`007`, `None` and dates stay as typed. With `all_text`, so do `no` and `10_000`."""
        self.path = path
        text = read_text(path, limit, encoding)
        loader = (_TextLoader if all_text else _MatrixLoader)(text)
        try:
            _check_shape(text)
            self._root = loader.get_single_node()
            self.data: Any = self._root and loader.construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = ", ".join(filter(None, [error.context, error.problem]))
            raise InputError(f"{path}:{line}: {problem}{_hint(text, line)}") from None
        except (yaml.YAMLError, ValueError, ArithmeticError) as error:
            raise InputError(f"{path}: {error}") from None

    def line_of(self, where: Location) -> int:
        """The line of the deepest part of `where` that the file has."""
        node, line = self._root, 0
        for step in where:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == str(step):
                        node, line = value, key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
                node = node.value[step]
                line = node.start_mark.line
        return line + 1


def _hint(text: str, line: int) -> str:
    """YAML's own messages do not name these causes, which come from pasting."""
    near = text.split("\n")[max(line - 2, 0) : line]
    if near and near[-1].lstrip(" ").startswith("\t"):
        return "; indent with spaces, not tabs"
    if near and near[-1].startswith("```"):
        return "; remove the Markdown fence"
    if any(":\xa0" in part or part.lstrip(" -").startswith("\xa0") for part in near):
        return "; replace the no-break spaces with plain ones"
    return ""


class _Collection:
    def __init__(self, event: yaml.CollectionStartEvent, values_before: int) -> None:
        self.anchor, self.values_before = event.anchor, values_before
        self.keys: set[str] | None = set() if isinstance(event, yaml.MappingStartEvent) else None
        self.children = 0


def _check_shape(text: str) -> None:
    """Refuse deep nesting, alias bombs and repeated keys before anything is built."""
    opened: list[_Collection] = []
    sizes: dict[str | None, int] = {}
    values = repeats = 0

    def refuse(problem: str) -> yaml.MarkedYAMLError:
        return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]

    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            closed = opened.pop()
            sizes[closed.anchor] = values - closed.values_before
        if not isinstance(event, yaml.NodeEvent):
            continue
        if opened:
            parent = opened[-1]
            parent.children += 1
            is_key = parent.children % 2 and isinstance(event, yaml.ScalarEvent)
            if is_key and parent.keys is not None:
                if event.value in parent.keys:  # type: ignore[attr-defined]
                    raise refuse(f"{event.value!r} is given twice")  # type: ignore[attr-defined]
                parent.keys.add(event.value)  # type: ignore[attr-defined]
        if isinstance(event, yaml.AliasEvent):
            if any(event.anchor == collection.anchor for collection in opened):
                raise refuse("an alias refers to itself")
            values += sizes.get(event.anchor, 1)
            repeats += sizes.get(event.anchor, 1)
            if repeats > MAX_YAML_REPEATS:
                raise refuse(f"aliases repeat more than the limit of {MAX_YAML_REPEATS:,} values")
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Collection(event, values))
            if len(opened) > MAX_YAML_DEPTH:
                raise refuse(f"nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 1000  # a long text weighs more
            values += sizes[event.anchor] - 1
        values += 1
