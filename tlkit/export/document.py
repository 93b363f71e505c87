"""A whole model as an ONNX document: raw columns in, the user's labels or values out."""

import json
from importlib import metadata
from typing import Any

import numpy as np
import onnx

from tlkit.core.errors import InputError
from tlkit.core.response import Classes
from tlkit.export.graph import OnnxGraph, Tensor, code_of
from tlkit.export.translation import Untranslatable, answers
from tlkit.fitting.model import Model
from tlkit.tables.schema import Schema

_IR_VERSION, _OPERATORS, _TEXT_OPERATORS = 8, ("", 17), ("ai.onnx.ml", 2)
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers' limit, less room for the nodes.


def document(model: Model, producer: str, single: bool) -> onnx.ModelProto:
    graph, schema = OnnxGraph(np.float32 if single else np.float64), model.input_schema
    numbers = [name for name in schema.features if name not in schema.levels]
    widths = {"X": model.n_features if schema.matrix else len(numbers), "text": len(schema.levels)}
    kinds = {"X": graph.real, "text": object}
    inputs = [_declared(name, kinds[name], width) for name, width in widths.items() if width]
    try:
        found = answers(model.fitted, _encoded(graph, schema, numbers))
    except Untranslatable as error:
        raise InputError(
            f"This model of {model.solver.name} cannot be exported, as it holds a {error}. Only "
            "tlkit.parts and scikit-learn's common estimators can be."
        ) from None
    if sum(len(constant.raw_data) for constant in graph.constants) > _MOST_BYTES:
        raise InputError("This model cannot be exported, as an ONNX file holds at most 2 GB.")

    response, notes = model.response, {"solver": model.solver.name}
    if isinstance(response, Classes):
        labels = np.array(response.labels.tolist())
        labels = labels if labels.dtype.kind in "biuf" else labels.astype(str)
        table = graph.constant(labels)
        kind = onnx.helper.tensor_dtype_to_np_dtype(graph.constants[-1].data_type)
        codes = graph.apply("ArgMax", found.ranks or found.numbers, axis=1, keepdims=0)
        table.apply("Gather", codes, name="label")
        outputs = [_declared("label", kind)]
        names: dict[str, Any] = {"classes": labels.tolist()}
    else:
        outputs, names = [], {"values": response.names}
    if found.numbers:
        found.numbers.apply("Identity", name=(name := "probabilities" if outputs else "values"))
        outputs.append(_declared(name, graph.real, response.size))
    if schema.columns:
        names["X"] = numbers
    if schema.levels:
        names["text"] = {n: schema.levels[n] for n in schema.features if n in schema.levels}
    notes |= {key: json.dumps(value, ensure_ascii=False) for key, value in names.items()}

    operators = [_OPERATORS, _TEXT_OPERATORS] if schema.levels else [_OPERATORS]
    read = {name for node in graph.nodes for name in node.input}
    constants = [c for c in graph.constants if c.name in read]  # Runtimes warn of any others.
    written = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, model.solver.name, inputs, outputs, constants),
        ir_version=_IR_VERSION,
        opset_imports=[onnx.helper.make_opsetid(*pair) for pair in operators],
        producer_name=producer,
        producer_version=metadata.version("tlkit"),
    )
    onnx.helper.set_model_props(written, notes)
    return written


def _declared(name: str, kind: Any, *width: int) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, code_of(kind), ["rows", *width])


def _encoded(graph: OnnxGraph, schema: Schema, numbers: list[str]) -> Tensor:
    """As the schema encodes a table: missing numbers are filled, and each category is a column."""
    X, text = Tensor(graph, "X"), Tensor(graph, "text")
    if schema.fills is not None and numbers:
        fills = schema.fills[[name not in schema.levels for name in schema.origins]]
        X = X.filled(fills)
    if not schema.levels:
        return X
    blocks, words = [], [name for name in schema.features if name in schema.levels]
    for name in schema.features:
        if name not in schema.levels:
            blocks.append(X.columns([numbers.index(name)]))
        elif levels := schema.levels[name]:
            keys = {"keys_strings": list(levels), "values_int64s": list(range(len(levels)))}
            codes = text.columns([words.index(name)]).apply(
                "LabelEncoder", domain=_TEXT_OPERATORS[0], default_int64=-1, **keys
            )
            blocks.append(codes.one_hot(len(levels)))
    return graph.apply("Concat", *blocks, axis=1)
