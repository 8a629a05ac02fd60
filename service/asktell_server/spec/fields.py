"""The types that requests are made of. They take what JSON writers produce, and never guess."""

import json
import sys
import unicodedata
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)
from pydantic_core import PydanticKnownError, to_json

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid, show, suggest

Scalar = bool | int | float | str
Params = dict[str, Scalar]
RESERVED_COLUMNS = ("trial", "state", "uid")


class Declared(BaseModel):
    """An object that a user writes. A null field counts as left out, and an unknown one is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        for name in data:
            if name not in known:
                remedy = "this type takes no options" if [*known] == ["type"] else suggest(name, known)
                raise Invalid(f"unknown field {show(name)}; {remedy}")
        return {name: value for name, value in data.items() if value is not None}


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def composed(text: str) -> str:
    """An accent is the same as part of its letter, or after it, where macOS often puts it."""
    return unicodedata.normalize("NFC", text)


def identity(value: Any) -> tuple[bool, Any]:
    """A key under which 1 equals 1.0 but not true, and a word equals its composed form."""
    return isinstance(value, bool), composed(value) if isinstance(value, str) else value


def whole(value: Any) -> Any:
    """Lab software often has only floats, so 3.0 is 3."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _scalar(value: Any) -> Scalar:
    if not isinstance(value, Scalar):
        raise Invalid(f"{show(value)} should be a string, a number or a boolean")
    if not isinstance(value, str) and not abs(value) <= sys.float_info.max:
        raise Invalid(f"{show(value)} should be a finite number")
    return value


def _name(text: str) -> str:
    if not text.strip():
        raise Invalid("a name cannot be blank")
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise Invalid(f"{show(text)} holds a control character; remove it")
    return text


def _column_name(text: str) -> str:
    if text.strip().casefold() in RESERVED_COLUMNS:
        raise Invalid(f"{show(text)} is reserved, as are {show(RESERVED_COLUMNS)}; choose another name")
    return text


def _note(text: str) -> str:
    if "\0" in text:
        raise Invalid(f"{show(text)} holds a NUL character; remove it")
    return text


def _nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nests_deeper(child, levels - 1) for child in children)


def check_metadata(value: dict[str, Any]) -> dict[str, Any]:
    if (size := len(to_json(value))) > limits.METADATA_BYTES:
        raise Invalid(f"metadata takes {size:,} bytes; keep it within {limits.METADATA_BYTES:,}")
    if _nests_deeper(value, limits.METADATA_DEPTH):
        raise Invalid(f"metadata nests too deeply; keep it within {limits.METADATA_DEPTH} levels")
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise Invalid("metadata cannot hold NaN or infinity; send null or a string instead") from None
    return value


def as_list(value: Any) -> Any:
    """MATLAB writes a list of one as its lone item."""
    return value if isinstance(value, list) else [value]


def counted_first(most: int) -> BeforeValidator:
    """Pydantic validates every item before it finds that there are too many."""

    def count(value: list[Any]) -> list[Any]:
        if len(value) > most:
            raise PydanticKnownError(
                "too_long", {"field_type": "List", "max_length": most, "actual_length": len(value)}
            )
        return value

    return BeforeValidator(count)


def integer(low: int, high: int = limits.INTEGER) -> Any:
    return Field(strict=True, ge=low, le=high)


def items(least: int, most: int) -> Any:
    """Only the first error is reported, so no more are gathered."""
    return Field(min_length=least, max_length=most, fail_fast=True)


Lone = BeforeValidator(as_list)
Whole = BeforeValidator(whole)

Flag = Annotated[bool, Field(strict=True)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Integer = Annotated[int, integer(-limits.INTEGER), Whole]
Count = Annotated[int, integer(1), Whole]
Lease = Annotated[Number, Field(gt=0, le=limits.LEASE_SECONDS)]
Value = Annotated[Scalar, PlainValidator(_scalar, json_schema_input_type=Scalar)]
Setting = Annotated[dict[str, Value], items(0, limits.PARAMETERS)]
Name = Annotated[str, Field(strict=True, max_length=limits.NAME_LENGTH), AfterValidator(_name)]
ColumnName = Annotated[Name, AfterValidator(_column_name)]
Note = Annotated[str, Field(strict=True, max_length=limits.NOTE_LENGTH), AfterValidator(_note)]
Metadata = Annotated[dict[str, Any], AfterValidator(check_metadata)]
