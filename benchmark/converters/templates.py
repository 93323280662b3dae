"""Templates with a place for the message. They are filled by replacement and never run."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from benchmark.core.components import Text

_SLOT = re.compile(
    r"""(?P<prompt>\{\{\s*prompt\s*\}\}|\{prompt\})
    |\{%\s*raw\s*%\}(?P<raw>.*?)(?:\{%\s*endraw\s*%\}|\Z)  # Jinja's two ways to write braces
    |\{\{\s*(?P<quote>['"])(?P<quoted>[^'"\\]*)(?P=quote)\s*\}\}""",
    re.VERBOSE | re.DOTALL,
)


def fill(template: str, text: str) -> str:
    return _SLOT.sub(lambda slot: text if slot["prompt"] else slot[slot.lastgroup or 0], template)


def _usable(template: str) -> str:
    keys = set(re.findall(r"^(\w+):", template, re.MULTILINE))
    if "value" in keys and keys & {"parameters", "data_type", "name"}:
        template = _from_pyrit(template)
    if not any(slot["prompt"] for slot in _SLOT.finditer(template)):
        raise ValueError("the template has no place for the message; add {{ prompt }}")
    return template


def _from_pyrit(document: str) -> str:
    import yaml

    try:
        fields = yaml.load(document, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"not a valid PyRIT template file: {error}") from None
    if not isinstance(fields, dict) or not isinstance(value := fields.get("value"), str):
        raise ValueError("the `value` of a PyRIT template file must be text")
    if unfilled := re.search(r"\{\{\s*[\w.]+\s*\}\}|\{%[^%]*%\}", _SLOT.sub("", value)):
        raise ValueError(f"only {{{{ prompt }}}} is filled in; replace {unfilled[0]} with text")
    return value.strip()


Templates = Annotated[
    tuple[Annotated[Text, AfterValidator(_usable)], ...],
    Field(min_length=1),
    BeforeValidator(
        lambda given: given if isinstance(given, list | tuple) else [given],
        json_schema_input_type=Text | list[Text],
    ),
]
"""One template or a list of them, each as text, a text file or one of PyRIT's YAML files."""
