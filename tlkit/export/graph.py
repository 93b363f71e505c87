"""Writing an ONNX graph as arithmetic on tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import onnx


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
