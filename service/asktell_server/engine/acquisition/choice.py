"""From the acquisition that a study names to its code."""

from importlib import import_module

from asktell_server.engine.acquisition.function import Function
from asktell_server.spec.acquisitions import ACQUISITIONS, AcquisitionOptions

FUNCTIONS: dict[str, type[Function]] = {
    name: getattr(import_module(f"{__package__}.{row.file}"), row.title) for name, row in ACQUISITIONS.items()
}


def function_of(options: AcquisitionOptions) -> Function:
    return FUNCTIONS[options.type](**options.model_dump(exclude={"type"}))
