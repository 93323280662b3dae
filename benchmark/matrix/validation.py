"""One message for a mistake in a matrix, with the path to the value at fault."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from benchmark.core.errors import InputError, unknown


@contextmanager
def at(*where: str | int, among: Iterable[type[BaseModel]] = ()) -> Iterator[None]:
    """Report any error raised inside as being at `where` in the file.

    `among` are the pydantic classes in use, whose fields are suggested for a misspelt key.
    """
    try:
        yield
    except ValidationError as invalid:
        model = next((model for model in among if model.__name__ == invalid.title), None)
        error = _explain(invalid, model)
        raise InputError(str(error), where + error.where) from None
    except InputError as error:
        raise InputError(str(error), where + error.where) from error.__cause__


@contextmanager
def within_validator() -> Iterator[None]:
    """Hand a mistake to pydantic, which knows the option that is being validated."""
    try:
        yield
    except InputError as error:
        raise ValueError(error) from None


def _explain(invalid: ValidationError, model: type[BaseModel] | None) -> InputError:
    # A misspelt key is also a missing one, and naming the spelling helps more.
    detail = min(invalid.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    where = tuple(step for step in detail["loc"] if _is_in_document(step))
    match detail["type"]:
        case "extra_forbidden":
            return unknown("key", where[-1], _keys_beside(model, where), where)
        case "missing":
            return InputError(f"`{where[-1]}` is required", where[:-1])
        case "value_error" | "assertion_error":
            cause = detail["ctx"]["error"]
            cause = next((a for a in cause.args if isinstance(a, InputError)), cause)
            return InputError(str(cause), where + getattr(cause, "where", ()))
        case "literal_error":
            valid = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return unknown("value", detail["input"], valid, where)
        case "string_type" if not isinstance(detail["input"], dict | list | None):
            return InputError("should be text; put it in quotes", where)
        case "dict_type" | "model_type":
            return InputError("should be a mapping of keys to values", where)
    return InputError(detail["msg"].removeprefix("Input "), where)


def _is_in_document(step: str | int) -> bool:
    """Pydantic also names the branch of a union that it tried."""
    return isinstance(step, int) or not (step.endswith("]") or step in ("str", "int", "float"))


def _keys_beside(model: Any, where: tuple[str | int, ...]) -> list[str]:
    for step in where[:-1]:
        if model and step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation)
    return [field.alias or name for name, field in model.model_fields.items()] if model else []


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
