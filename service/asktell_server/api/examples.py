"""The example requests of the OpenAPI document. A test sends them in this order."""

from typing import Any

from fastapi import Body

SETTING = {"temperature": 80, "rate": 0.01, "layers": 3, "nozzle": 0.4, "solvent": "water"}


def _body(examples: dict[str, dict[str, Any]]) -> Any:
    return Body(
        openapi_examples={title: {"summary": title, "value": value} for title, value in examples.items()}
    )


CREATE = _body(
    {
        "All four kinds of parameter": {
            "name": "coating",
            "parameters": [
                {"name": "temperature", "type": "float", "low": 20, "high": 120, "step": 0.5},
                {"name": "rate", "type": "float", "low": 1e-6, "high": 1, "log": True},
                {"name": "layers", "type": "int", "low": 1, "high": 12},
                {"name": "nozzle", "type": "ordinal", "values": [0.2, 0.4, 0.8]},
                {"name": "solvent", "type": "categorical", "values": ["water", "ethanol"]},
            ],
            "objectives": [{"name": "yield", "goal": "maximize"}],
            "budget": 60,
        },
        "A textbook method": {
            "name": "bounds",
            "parameters": [{"name": "x", "type": "float", "low": 0, "high": 1}],
            "objectives": [{"name": "loss", "goal": "minimize"}],
            "method": {"design": "lhs", "acquisition": {"type": "ucb", "beta": 9}, "batch": "liar"},
        },
        "A training job, with a conditional parameter": {
            "name": "network",
            "parameters": [
                {"name": "solver", "type": "categorical", "values": ["sgd", "adam"]},
                {"name": "momentum", "type": "float", "low": 0, "high": 1, "when": {"solver": ["sgd"]}},
            ],
            "objectives": [{"name": "loss", "goal": "minimize"}],
            "fidelity": {"name": "epochs", "low": 1, "high": 81, "budget": 2000},
        },
        "A mixture, two objectives and a limit": {
            "name": "glaze",
            "parameters": [
                {"name": part, "type": "float", "low": 0, "high": 1, "step": 0.05}
                for part in ("silica", "feldspar", "clay")
            ],
            "constraints": [{"coefficients": {"silica": 1, "feldspar": 1, "clay": 1}, "min": 1, "max": 1}],
            "objectives": [
                {"name": "gloss", "goal": "maximize"},
                {"name": "pH", "goal": "target", "target": 8},
            ],
            "limits": [{"name": "cost", "max": 5}],
        },
        "Judged by taste": {
            "name": "espresso",
            "parameters": [{"name": "grams", "type": "float", "low": 14, "high": 22, "step": 0.5}],
            "feedback": "preference",
        },
        "Random search": {
            "name": "baseline",
            "parameters": [{"name": "x", "type": "float", "low": 0, "high": 1}],
            "objectives": [{"name": "loss", "goal": "minimize"}],
            "method": {"design": "random", "surrogate": "none"},
        },
    }
)
ASK = _body(
    {"One trial": {}, "A batch, safe to repeat": {"count": 6, "worker": "rig-3", "request_id": "plate-1"}}
)
TELL = _body(
    {
        "A result": {"trial": 1, "value": 68.4},
        "With noise and an extra outcome": {
            "trial": 2,
            "values": {"yield": 51.0, "cost": 3.2},
            "sd": {"yield": 2},
        },
        "What was really run": {"trial": 3, "value": 70.2, "params": {"temperature": 86.1}},
        "A result nobody asked for": {"params": SETTING, "value": 50},
        "A run that gave nothing": {"trial": 4, "state": "failed", "note": "the nozzle clogged"},
        "Many at once": {"results": [{"trial": 5, "value": 12.5}, {"trial": 6, "state": "cancelled"}]},
    }
)
UPDATE = _body(
    {
        "More experiments": {"budget": 80},
        "A forbidden pair": {"forbidden": [{"solvent": "water", "nozzle": 0.2}]},
    }
)
IMPORT = {
    "requestBody": {
        "description": "A CSV file or an xlsx workbook.",
        "content": {"text/csv": {"schema": {"type": "string"}, "example": "trial,yield\n1,68.4\n"}},
    }
}
REPORT = _body({"After an epoch": {"fidelity": 1, "value": 0.41}})
CORRECT = _body({"A typo": {"value": 6.84, "reason": "typo"}, "Leave it out": {"excluded": True}})
PREDICT = _body({"One setting": {"points": [SETTING]}})
