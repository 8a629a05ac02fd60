"""Fills a trial into a command: `{rate}` is a parameter's value. Braces around anything else stay."""

import difflib
import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from asktell.connection import logger
from asktell.records import Trial
from asktell.study import Study
from asktell.text import composed

PLACEHOLDER = re.compile(r"\{\{(?P<escaped>\w+)\}\}|\{(?P<name>[^{}]+)\}")
WHOLE_ARGUMENT = re.compile(r"(?:[\w.-]+=)?\{(\w+(?::[\d.]+\w?)?)\}")


def _values(study: Study, trial: Trial | None) -> dict[str, Any]:
    """By placeholder. None where there is nothing to fill in."""
    own: dict[str, Any] = {
        "trial": trial and trial.id,
        "root": trial and trial.root,
        "parent": trial and trial.parent,
    }
    if study.fidelity:
        own |= dict.fromkeys(("fidelity", study.fidelity["name"]), trial and trial.fidelity)
    return own | {each["name"]: trial and trial.params.get(each["name"]) for each in study.parameters}


def respelt(study: Study, command: Sequence[str]) -> list[str]:
    """With the accents in its placeholders encoded as the study's names have them."""
    declared = {composed(f"{{{name}}}"): f"{{{name}}}" for name in _values(study, None)}
    return [
        PLACEHOLDER.sub(lambda match: declared.get(composed(match[0]), match[0]), each) for each in command
    ]


def check(study: Study, command: Sequence[str]) -> None:
    """A misspelt placeholder would otherwise spend the budget on one setting."""
    known, conditional = (
        _values(study, None),
        [each["name"] for each in study.parameters if each["when"] or each["context"]],
    )
    for argument in command:
        if (whole := WHOLE_ARGUMENT.fullmatch(argument)) and whole[1] not in known:
            near = difflib.get_close_matches(whole[1], known, n=1) or known
            choices = ", ".join(f"{{{name}}}" for name in near)
            raise ValueError(f"{{{whole[1]}}} is unknown; use {choices}, or double the braces to keep them")
        optional = {match["name"] for match in PLACEHOLDER.finditer(argument)} & {"parent", *conditional}
        if optional and " " in PLACEHOLDER.sub("", argument):
            raise ValueError(f"{{{min(optional)}}} may have no value; give it an argument of its own")
    used = {match["name"] for argument in command for match in PLACEHOLDER.finditer(argument)}
    if study.fidelity and not used & {"fidelity", study.fidelity["name"]}:
        logger.warning("The command has no {fidelity}; it must read ASKTELL_FIDELITY, or report as it goes")
    if unused := [each["name"] for each in study.parameters if each["name"] not in used]:
        logger.warning(
            "The command has no placeholder for %s; it must read ASKTELL_PARAMS", ", ".join(unused)
        )


def filled(study: Study, command: Sequence[str], trial: Trial) -> list[str]:
    """An argument that lacks its value is left out, with the option that it belongs to."""
    values, arguments = _values(study, trial), list[str]()

    def text(match: re.Match[str]) -> str:
        if match["escaped"]:
            return match[0][1:-1]
        return _text(values[match["name"]]) if match["name"] in values else match[0]

    for before, argument in zip(["", *command], command, strict=False):
        if all(values.get(match["name"], "") is not None for match in PLACEHOLDER.finditer(argument)):
            arguments.append(PLACEHOLDER.sub(text, argument))
        elif not argument.startswith("-") and re.fullmatch(r"--?[\w.-]+", before):
            arguments.pop()
    return arguments


def _text(value: Any) -> str:
    if isinstance(value, float) and value < 0:  # argparse takes -1e-05 for an option
        return format(Decimal(repr(value)), "f")
    return value if isinstance(value, str) else json.dumps(value)
