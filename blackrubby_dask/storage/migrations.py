"""Brings the content of an older file to today's format. Each step works on JSON alone, and never changes."""

from collections.abc import Callable
from typing import Any

Node = dict[str, Any]

_NO_LIMITS = [float("-inf"), float("inf")]


def migrate(content: Any, version: int) -> Any:
    for step in _STEPS[version - 1 :]:
        content = _rewritten(content, step)
    return content


def _rewritten(node: Any, step: Callable[[Node], Any]) -> Any:
    """Applies `step` to every object, the innermost first. Parameters are the user's own, and stay."""
    if isinstance(node, list):
        return [_rewritten(item, step) for item in node]
    if not isinstance(node, dict):
        return node
    return step(
        {name: item if name == "parameters" else _rewritten(item, step) for name, item in node.items()}
    )


def _from_1(node: Node) -> Any:
    match node["type"]:
        case "tuple":
            return node["items"]
        case "design":
            kernel = node["kernel"]
            return node | {
                "fourier": kernel
                | {"type": "fourier_block", "rounded": node["rounded"], "columns_used": None},
                "linear": {"type": "linear_block", "slopes": kernel["linear_scales"]},
                # Only fitting needs to know whether they were penalised.
                "formulas": node["columns"] | {"type": "formula_block", "is_penalised": False},
                "ranges": None,
                "trends": None,
                "times": [],
            }
        case "calibration":
            size = node | {"type": "noise_size"}
            return node | {
                "size": size,
                "ranges": None,
                "drift": 0.0,
                "held_out": None,
                "noise": None,
                "limits": _NO_LIMITS,
            }
        case "fused":
            return node | {
                "limits": _NO_LIMITS,
                "link": None,
                "patches": None,
                "forest": None,
                "champion_score": float("nan"),
            }
        case "front":
            return node | {
                "noise": None,
                "constants": [],
                "given": [False] * len(node["formulas"]),
                "units": [],
            }
        case "ridge_ensemble":
            return node | {"mixtures": None}
        case "bootstrap":
            return node | {"units": None, "encoder": _plain_encoder(node["schema"])}
        case "schema":
            return node | {"kinds": []}
        case "fit":
            return node | {"encoder": _plain_encoder(node["schema"]), "parts": {"items": []}}
        case "estimator":
            parameters = dict(node["parameters"]["items"])
            if node["fit"]["model"]["type"] == "additive" and parameters["random_state"] is None:
                parameters["random_state"] = 0
            items = [list(item) for item in parameters.items()]
            targets = {"type": "targets", "names": [""], "attributes": [{"items": []}], "is_table": False}
            fits = {"type": "fits", "each": [node["fit"]], "targets": targets}
            return node | {
                "estimator": node["class"],
                "fits": fits,
                "parameters": {"type": "dict", "items": items},
            }
    return node


def _plain_encoder(schema: Node) -> Node:
    feature = {"type": "feature", "kind": "value", "number": 0.0, "text": None}
    features = [feature | {"column": column} for column in range(len(schema["names"]))]
    nothing: Node = {"typical": None, "effects": [], "known_labels": []}
    return {"type": "encoder", "schema": schema, "features": features, **nothing}


_STEPS = [_from_1]
