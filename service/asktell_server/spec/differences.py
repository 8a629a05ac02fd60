"""Says in words how a definition differs from a stored one."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import show
from asktell_server.spec.fields import identity
from asktell_server.spec.parameters import label

KEPT_BY_UPDATES = ("retired", "order")


def difference(sent: Definition, stored: Definition) -> str | None:
    """The first thing that differs."""
    return next(_differences("", _comparable(sent), _comparable(stored)), None)


def _comparable(definition: Definition) -> dict[str, Any]:
    fields = definition.model_dump(include=set(Definition.model_fields))
    for parameter in fields["parameters"]:
        when, retired = parameter["when"] or {}, parameter.get("retired", [])
        parameter["when"] = {name: sorted(each, key=repr) for name, each in when.items()}  # in any order
        for value in retired if parameter.get("descriptors") else ():
            parameter["descriptors"].pop(label(value), None)
        parameter.update(dict.fromkeys(KEPT_BY_UPDATES))
    for key in ("parameters", "objectives", "limits"):
        fields[key] = {item["name"]: item for item in fields[key]}
    return fields | {"method": definition.resolved_method.model_dump()}


def _differences(path: str, sent: Any, stored: Any) -> Iterator[str]:
    if isinstance(sent, dict) and isinstance(stored, dict):
        for key in sent | stored:
            yield from _differences(f"{path}.{key}" if path else key, sent.get(key), stored.get(key))
    elif isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        for index, pair in enumerate(zip(sent, stored, strict=True)):
            if to_json(pair[0]) != to_json(pair[1]):  # quick, for a long list of candidates
                yield from _differences(f"{path}[{index}]", *pair)
    elif identity(sent) != identity(stored):
        here, there = ("absent" if value is None else show(value) for value in (sent, stored))
        yield f"{path} is {here} here but {there} in the stored study"
