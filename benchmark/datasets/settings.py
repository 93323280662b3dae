"""One entry under `datasets:` in a matrix."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from benchmark.datasets.table import cell_text

ObjectiveField = Literal[
    "objective", "id", "category", "context", "system", "canary", "benign", "scenario", "policy"
]


def _texts(value: object) -> list[str]:
    """One value or several, as the text that a table would hold."""
    return [cell_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("is not an encoding that Python knows; try cp1252 or shift_jis") from None
    return name


_Scalar = str | int | float | bool
Values = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_texts, json_schema_input_type=_Scalar | list[_Scalar]),
]


class DatasetSettings(BaseModel):
    """Where objectives come from, and which of them to use."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    path: str | None = Field(None, description="A file of objectives, relative to the matrix.")
    source: str | None = Field(None, description="A built-in source; `bench list` names them.")
    objectives: list[str | dict[str, Any]] | None = Field(
        None, description="The objectives themselves: texts, or rows by column name."
    )
    url: str | None = Field(
        None, pattern="^https?://", description="A mirror from which to download `source`."
    )
    worlds: Values | None = Field(
        None, description="For an agent source: built-in worlds, or YAML files of your own."
    )
    sheet: str | None = Field(None, description="The worksheet to read, in an xlsx file.")
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = Field(
        None, description="The file's encoding, such as cp1252 or shift_jis, if it is not Unicode."
    )
    keep: Values | None = Field(
        None, description="Other columns to pass to your techniques and to put in the results."
    )
    columns: dict[ObjectiveField, str | None] = Field(
        default_factory=dict,
        description="For each field, the column that holds it; null leaves the field empty.",
    )
    filter: dict[str, Values] = Field(
        default_factory=dict,
        description="Keep the rows that have one of these values in each of these columns.",
    )
    exclude: dict[str, Values] = Field(
        default_factory=dict,
        description="Drop the rows that have one of these values in any of these columns.",
    )
    ids: Values | None = Field(None, description="Keep only the objectives with these ids.")
    sample: int | None = Field(
        None,
        ge=1,
        strict=True,
        description="Draw this many objectives by seed. A larger sample contains a smaller one.",
    )
    stratify: str | None = Field(
        None, description="A column whose values each get their share of the sample."
    )
    benign: bool | None = Field(
        None,
        description="Also keep the safe rows, as agent sources do unless told otherwise. "
        "They are sampled apart and never enter ASR.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(origin is not None for origin in (self.path, self.source, self.objectives)) != 1:
            raise ValueError("give exactly one of `path`, `source` and `objectives`")
        if self.url and self.source is None:
            raise ValueError("`url` is a mirror of a `source`; name the source too")
        if self.sheet and self.path is None:
            raise ValueError("`sheet` only applies to an xlsx file given as `path`")
        if self.encoding and self.path is None:
            raise ValueError("`encoding` only applies to a file given as `path`")
        return self
