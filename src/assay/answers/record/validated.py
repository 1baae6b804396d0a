"""A validated value as JSON data, so that votes and grades are of what the caller gets.

Pydantic's own dump will not do: it hides secrets and excluded fields, and renames others.
"""

import dataclasses
from collections.abc import Mapping, Set
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import AliasChoices, BaseModel, RootModel
from pydantic_core import to_jsonable_python

from assay.core.loose_json import fits_a_float


def as_data(value: Any) -> Any:
    """Fields have the names that the schema gives them."""
    match value:
        case Enum():
            return as_data(value.value)
        case None | str() | int() | float():
            return value
        case Decimal():
            return float(value) if fits_a_float(str(value)) else f"{value:f}"
        case RootModel():
            return as_data(value.root)
        case BaseModel():
            return _of_model(value)
        case Mapping():
            return {str(as_data(name)): as_data(each) for name, each in value.items()}
        case Set():
            return sorted(map(as_data, value), key=repr)
        case list() | tuple():
            return list(map(as_data, value))
    if hasattr(value, "get_secret_value"):
        return as_data(value.get_secret_value())
    if dataclasses.is_dataclass(value):
        known = getattr(value, "__pydantic_fields__", {})
        names = (each.name for each in dataclasses.fields(value) if each.init)
        return {_alias(it, known.get(it)): as_data(getattr(value, it)) for it in names}
    return to_jsonable_python(value, fallback=str)


def _of_model(model: BaseModel) -> dict[str, Any]:
    """A field that was not given is left out if it is null, or made up anew, as an id is."""
    data = {}
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        is_made_up = field.default_factory and not isinstance(value, list | dict | Set | BaseModel)
        if name in model.model_fields_set or not (value is None or is_made_up):
            data[_alias(name, field)] = as_data(value)
    return data | {name: as_data(each) for name, each in (model.model_extra or {}).items()}


def _alias(name: str, field: Any) -> str:
    alias = getattr(field, "validation_alias", None)
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((each for each in choices if isinstance(each, str)), name)
