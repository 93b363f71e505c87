"""A whole model as an ONNX document: raw columns in, the user's labels or values out."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from typing import Any

import attrs
import numpy as np
import onnx

from tlkit import parts
from tlkit.core.arrays import Array, dense
from tlkit.core.errors import InputError
from tlkit.core.response import Classes
from tlkit.fitting.model import Model
from tlkit.parts.conversion import converted
from tlkit.parts.estimators import ByColumn, Converted, Duels, Fill, Link
from tlkit.preprocessing import Preprocessed, UnitRows
from tlkit.store.codec import package_of
from tlkit.tables.schema import Schema

_IR_VERSION, _OPERATORS, _TEXT_OPERATORS = 8, ("", 17), ("ai.onnx.ml", 2)
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers' limit, less room for the nodes.
_METHODS = {"__call__", "scores", "predict", "predict_proba"}


@attrs.define
class OnnxGraph:
    """Nodes and constants. Every real number has the type `real`."""

    real: type[np.floating]
    nodes: list[onnx.NodeProto] = attrs.Factory(list)
    constants: list[onnx.TensorProto] = attrs.Factory(list)

    def constant(self, value: Any) -> Tensor:
        array, name = np.asarray(value), f"c{len(self.constants)}"
        kind = {"f": self.real, "i": np.int64, "u": np.int64, "U": object}.get(array.dtype.kind)
        with np.errstate(over="ignore"):
            self.constants.append(onnx.numpy_helper.from_array(array.astype(kind or bool), name))
        return Tensor(self, name)

    def apply(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> Tensor:
        """Inputs that are no tensors become constants."""
        names = [(x if isinstance(x, Tensor) else self.constant(x)).name for x in inputs]
        name = name or f"t{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, names, [name], name, **attributes))
        return Tensor(self, name)


def code_of(kind: Any) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)))


def _real(value: Any) -> Any:
    return value if isinstance(value, Tensor) else np.asarray(value, np.float64)


def _arithmetic(operator: str) -> Callable[[Tensor, Any], Tensor]:
    return lambda tensor, other: tensor.apply(operator, _real(other))


@attrs.frozen
class Tensor:
    """A value in a graph. Its arithmetic is on real numbers, and its first axis is the rows."""

    graph: OnnxGraph
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.apply(operator, self, *others, **attributes)

    __add__ = _arithmetic("Add")
    __sub__ = _arithmetic("Sub")
    __mul__ = _arithmetic("Mul")
    __truediv__ = _arithmetic("Div")
    __matmul__ = _arithmetic("MatMul")

    def clip(self, low: Any, high: Any) -> Tensor:
        return self.apply("Max", _real(low)).apply("Min", _real(high))

    def filled(self, values: Any) -> Tensor:
        """With these in place of NaN."""
        return self.apply("Equal", self).apply("Where", self, values)

    def cast(self, kind: Any = None) -> Tensor:
        return self.apply("Cast", to=code_of(kind or self.graph.real))

    def columns(self, positions: Any) -> Tensor:
        return self.apply("Gather", np.asarray(positions, np.int64), axis=1)

    def among(self, table: Any) -> Tensor:
        """The table's entry for each of these indices."""
        return self.graph.apply("Gather", table, self)

    def one_hot(self, count: int) -> Tensor:
        """From one column of codes."""
        return self.apply("Equal", np.arange(count)).cast()

    def sum(self, axis: int, keep: bool = False) -> Tensor:
        return self.apply("ReduceSum", [axis], keepdims=int(keep))


class _Untranslatable(Exception):
    """With what is no shared part."""


def document(model: Model, producer: str, single: bool) -> onnx.ModelProto:
    graph, schema = OnnxGraph(np.float32 if single else np.float64), model.input_schema
    numbers = [name for name in schema.features if name not in schema.levels]
    widths = {"X": model.n_features if schema.matrix else len(numbers), "text": len(schema.levels)}
    kinds = {"X": graph.real, "text": object}
    inputs = [_declared(name, kinds[name], width) for name, width in widths.items() if width]
    try:
        found, ranks = _answers(model.fitted, _encoded(graph, schema, numbers))
    except _Untranslatable as error:
        name = getattr(error.args[0], "library", None) or type(error.args[0]).__name__
        raise InputError(
            f"This model of {model.solver.name} cannot be exported, as it holds a {name}. Only "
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
        codes = graph.apply("ArgMax", ranks or found, axis=1, keepdims=0)
        table.apply("Gather", codes, name="label")
        outputs = [_declared("label", kind)]
        names: dict[str, Any] = {"classes": labels.tolist()}
    else:
        outputs, names = [], {"values": response.names}
    if found:
        found.apply("Identity", name=(name := "probabilities" if outputs else "values"))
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
    return _side_by_side(blocks)


def _shared(part: Any) -> Any:
    """A subclass of a part counts only if it answers as the part does, or gives equal `parts`."""
    if hasattr(part, "parts"):
        return _shared(part.parts)
    if any(package_of(c) != "tlkit" and _METHODS & vars(c).keys() for c in type(part).__mro__):
        raise _Untranslatable(part)
    return part


def _as_parts(estimator: Any) -> Converted:
    found = estimator if isinstance(estimator, Converted) else converted(estimator)
    if found is None or found.transformers:
        raise _Untranslatable(found.transformers[0] if found else estimator)
    return found


def _answers(head: Any, X: Tensor) -> tuple[Any, Tensor | None]:
    """Values or probabilities, if it has any; and ranks, if those say which class wins."""
    match part := _shared(head):
        case parts.Adapted():
            return _answers(part.head, _through(part.steps, X))
        case Preprocessed():
            return _answers(part.fitted, _mapped(part.on_target, X))
        case parts.Regression():
            return _mapped(part.function, X), None
        case parts.FittedRegressor():
            return _mapped(part, X), None
        case parts.Trees():
            return _unit_rows(_mapped(part, X), 1), None
        case parts.Softmax() | parts.Mixture():
            scores = _mapped(getattr(part, "function", part), X)
            return scores.apply("Softmax", axis=1), scores
        case parts.NearestNeighbour():
            nearest = _rankings(X, dense(part.X)).apply("ArgMin", axis=1)
            return nearest.among(part.y).one_hot(part.n_classes), None
        case parts.Vote():
            votes = [_answers(m, X)[0] * part.weights[name] for name, m in part.members.items()]
            probabilities = _unit_rows(sum(votes[1:], votes[0]) * part.factors, 1)
            return probabilities, probabilities * part.preferences
        case parts.FittedClassifier():
            found, places = _as_parts(part.estimator), np.eye(part.n_classes)[part.codes]
            numbers = _through(found.maps, X) @ places
            ranks = numbers + np.where(places.any(axis=0), 0, -np.inf)
            if found.gives == "scores":
                return ranks.apply("Softmax", axis=1), ranks
            return numbers if found.gives == "probabilities" else None, ranks
    raise _Untranslatable(part)


def _through(steps: Sequence[Any], X: Tensor) -> Tensor:
    return functools.reduce(lambda rows, step: _mapped(step, rows), steps, X)


def _mapped(step: Any, X: Tensor) -> Tensor:
    match part := _shared(step):
        case parts.Affine():
            return X @ part.matrix + part.offset
        case parts.Scaler():
            return (X - part.centre) / part.scale
        case parts.Clip():
            return X.clip(part.low, part.limit)
        case parts.Chain():
            return _through(part.steps, X)
        case parts.Sum():
            return functools.reduce(Tensor.__add__, [_mapped(term, X) for term in part.terms])
        case parts.LowRank():
            return (X @ part.axes * part.gains) @ part.axes.T + X * part.rest
        case parts.Banded():
            windows = X.columns(part.starts[:, None] + np.arange(part.weights.shape[1]))
            return (windows * part.weights).sum(2) + part.offset
        case parts.KernelExpansion():
            return (_squared_distances(X, part.points) * -part.gamma).apply("Exp") @ part.weights
        case parts.LeastDistance():
            return _squared_distances(X, part.points).apply("ReduceMin", axes=[1])
        case parts.SparseScaler():
            steps = parts.Chain((part.scaler, parts.Clip(part.limit)))
            return _mapped(steps, X.columns(part.columns)) - steps(np.zeros((1, len(part.columns))))
        case parts.Sphere():
            return _unit_rows(X.apply("Pad", [0, 0, 0, 1], float(part.lift)) if part.lift else X, 2)
        case UnitRows():
            return _unit_rows(X, part.order)
        case Fill():
            return X.columns(part.columns).filled(np.array(part.values, float))
        case Link(name="exp"):
            return X.apply("Exp")
        case Link():
            return X.apply("Min", 0.0) - ((X.apply("Abs") * -1).apply("Exp") + 1).apply("Log")
        case parts.FittedRegressor():
            return _side_by_side(_through(_as_parts(e).maps, X) for e in part.estimators)
        case ByColumn():
            return _side_by_side(map(_through, part.branches, map(X.columns, part.columns)))
        case parts.SignedRoots():
            return _signed_roots(part, X) if len(part.columns) else X
        case parts.Mixture():
            return _mixture(part, X)
        case parts.Trees():
            return _trees(part, X)
        case Duels():
            return _duels(part, X)
    raise _Untranslatable(part)


def _signed_roots(part: parts.SignedRoots, X: Tensor) -> Tensor:
    distances = X.columns(part.columns) - part.ends
    roots = distances.apply("Sign") * distances.apply("Abs").apply("Sqrt")
    places = X.graph.apply("Expand", part.columns, roots.apply("Shape"))
    return X.apply("ScatterElements", places, roots, axis=1)


def _mixture(part: parts.Mixture, X: Tensor) -> Tensor:
    (count, width), factors = part.means.shape, part.factors
    if len(factors) == 1:
        distances = _squared_distances(X @ factors[0], part.means @ factors[0])
    else:
        whitened = X @ part.side_by_side[0] - part.side_by_side[1]
        distances = (whitened * whitened).apply("Reshape", [0, count, width]).sum(2)
    densities = distances * (-0.5 / (1 if part.widths is None else part.widths)) + part.log_scales
    # Classes × the most components that one has. The places left over get probability zero.
    table = part.label_table.T
    components = np.argsort(table == 0, axis=1, kind="stable")[:, : (table > 0).sum(axis=1).max()]
    with np.errstate(divide="ignore"):
        terms = densities.columns(components) + np.log(np.take_along_axis(table, components, 1))
    top = terms.apply("ReduceMax", axes=[2])
    sums = (terms - top).apply("Exp").sum(2, keep=True).apply("Log") + top
    return sums.apply("Squeeze", [2]) / part.temperature


def _trees(part: parts.Trees, X: Tensor) -> Tensor:
    """All trees descend together, for as many levels as the deepest has."""
    features, thresholds, ways, roots = part.as_table
    graph, first_leaf = X.graph, 2 * len(part.features)
    rows = X.columns(part.columns)
    rows = rows.cast(np.float32).cast() if part.single else rows
    shape = X.apply("Shape", end=1).apply("Concat", [len(roots)], axis=0)
    places, level = graph.apply("Expand", roots, shape), roots
    columns, limits, onwards = map(graph.constant, (features, thresholds, ways))
    while len(level := level[level < first_leaf]):
        cells = rows.apply("GatherElements", places.among(columns), axis=1)
        above = cells.apply("Greater", places.among(limits)).cast(np.int64)
        places = places.apply("Add", above).among(onwards)
        level = np.unique(ways[[level, level + 1]])
    found = places.apply("Sub", first_leaf).apply("Div", 2).among(part.leaves)
    rounds = len(roots) // part.outputs
    return found.apply("Reshape", [0, rounds, part.outputs * part.leaves.shape[1]]).sum(1) / rounds


def _duels(part: Duels, X: Tensor) -> Tensor:
    count = len(part.sides)
    (first, second), classes = np.triu_indices(count, 1), np.eye(count)
    sides = _side_by_side(_mapped(side, X) for side in part.sides)
    margins = sides.columns(first * (count - 1) + second - 1) + part.offsets
    wins = (margins + sides.columns(second * (count - 1) + first)).apply("Greater", 0.0).cast()
    return wins @ (classes[first] - classes[second]) + np.arange(count)


def _side_by_side(tensors: Iterable[Tensor]) -> Tensor:
    first, *others = tensors
    return first.apply("Concat", *others, axis=1)


def _unit_rows(X: Tensor, order: int) -> Tensor:
    norms = X.apply("Abs").sum(1, True) if order == 1 else (X * X).sum(1, True).apply("Sqrt")
    return X / (norms + norms.apply("Equal", 0.0).cast())


def _rankings(X: Tensor, points: Array) -> Tensor:
    """Squared distances from the points, less that from their centre."""
    centre: Array = points.mean(axis=0)
    squares: Array = ((points - centre) ** 2).sum(axis=1)
    return (X - centre) @ (-2 * (points - centre).T) + squares


def _squared_distances(X: Tensor, points: Array) -> Tensor:
    centred: Tensor = X - points.mean(axis=0)
    return (_rankings(X, points) + (centred * centred).sum(1, keep=True)).apply("Max", 0.0)
