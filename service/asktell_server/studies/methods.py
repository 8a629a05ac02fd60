"""Lists the methods that a study may choose."""

from typing import get_args

from asktell_server.spec.combinations import COMBINATIONS
from asktell_server.spec.fields import Declared
from asktell_server.spec.method import Method
from asktell_server.spec.parts import PARTS
from asktell_server.spec.replies import Methods, PartType


def list_methods() -> Methods:
    unions = {part: get_args(annotated)[0] for part, annotated in PARTS.items()}
    return Methods(
        parts={part: [_described(model) for model in get_args(union)] for part, union in unions.items()},
        combinations=COMBINATIONS,
        default=Method().resolve(parameters=[], budget=None, has_fidelity=False),
    )


def _described(model: type[Declared]) -> PartType:
    options = model().model_dump()
    return PartType(type=options.pop("type"), summary=model.__doc__ or "", options=options)
