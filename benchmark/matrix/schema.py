"""The matrix file's JSON Schema, made from the same classes and signatures that validate it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from benchmark.matrix.binding import BUILT_IN, TechniqueEntry, options_model
from benchmark.matrix.file import MatrixSettings
from benchmark.providers import PROVIDERS
from benchmark.techniques import GROUPS

Schema = dict[str, Any]
_LONGEST_DEFAULT = 60


def matrix_schema() -> Schema:
    definitions: Schema = {}

    def schema_of(model: type[BaseModel]) -> Schema:
        schema = model.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema

    def entries(kind: str, key: str, also: Schema, groups: Mapping[str, object]) -> Schema:
        variants = {name: schema_of(options_model(f)) for name, f in BUILT_IN[kind].items()}
        name = {"anyOf": [{"enum": [*variants, *groups]}, {"type": "string"}]}
        return {"anyOf": [name, _by_name(key, name, variants, also)]}

    root, common = schema_of(MatrixSettings), schema_of(TechniqueEntry)["properties"]
    common["converters"]["items"] = {"$ref": "#/$defs/Converter"}
    definitions["Converter"] = entries("converter", "name", {}, {})
    providers = {name: schema_of(settings) for name, settings in PROVIDERS.items()}
    provider = {"anyOf": [{"enum": list(providers)}, {"type": "string"}]}
    fields = root["properties"]
    fields["models"]["additionalProperties"] = _by_name(
        "provider",
        provider,
        providers,
        {"sweep": common["sweep"] | {"description": "Settings, each with the values to try."}},
    )
    fields["techniques"]["items"] = entries("technique", "name", common, GROUPS)
    fields["scorers"]["additionalProperties"] = entries("scorer", "type", {}, {})
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | _tidy(root | {"$defs": definitions})  # type: ignore[no-any-return]


def _by_name(key: str, name: Schema, variants: dict[str, Schema], also: Schema) -> Schema:
    """A mapping whose keys depend on the name in it. Users' own functions can take any."""
    return {
        "type": "object",
        "required": [key],
        "properties": {key: name, **also},
        "allOf": [
            {
                "if": {"properties": {key: {"const": variant}}},
                "then": own | {"properties": own["properties"] | dict.fromkeys([key, *also], True)},
            }
            for variant, own in variants.items()
        ],
    }


def _tidy(value: Any) -> Any:
    """Drop pydantic's titles, and defaults that are whole prompts."""
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _tidy(item)
        for key, item in value.items()
        if not (key == "title" and isinstance(item, str))
        and not (key == "default" and len(str(item)) > _LONGEST_DEFAULT)
    }
