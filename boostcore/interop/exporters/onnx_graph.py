"""An ONNX graph, built one operator at a time."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from boostcore.checks.extras import import_extra

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_ML_OPERATORS = ("TreeEnsemble", "LabelEncoder")


class Graph:
    """A value in the graph is its name. No name that is made up here is among the `reserved` ones, the user's."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._taken = set(reserved)
        self._graph = self._onnx.GraphProto(name="boostcore")

    def unused_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def add_input(self, name: str, dtype: type, shape: Sequence[int | str]) -> str:
        self._graph.input.append(self._described(name, dtype, shape))
        return name

    def add_output(self, wanted_name: str, matrix: str, n_columns: int) -> None:
        """As in `Model.predict`, a single column has no axis."""
        name, shape = self.unused_name(wanted_name), [] if n_columns == 1 else [n_columns]
        self._graph.node.add(op_type="Reshape", input=[matrix, self._value(np.array([-1, *shape]))], output=[name])
        self._graph.output.append(self._described(name, np.float64, ["rows", *shape]))

    def apply(self, operator: str, *operands: Any, n_results: int = 1, **attributes: Any) -> str:
        """Return an operator's first result. An operand that is not a name is a constant."""
        results = [self.unused_name(f"{operator}_{len(self._taken)}") for _ in range(n_results)]
        node = self._graph.node.add(op_type=operator, input=list(map(self._value, operands)), output=results)
        node.domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        for name, value in attributes.items():
            if isinstance(value, list):
                # `make_attribute` would check millions of items one by one.
                node.attribute.add(name=name, type=self._onnx.AttributeProto.INTS, ints=value)
            else:
                value = self._onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(self._onnx.helper.make_attribute(name, value))
        return results[0]

    def cast(self, value: str, dtype: type) -> str:
        return self.apply("Cast", value, to=self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def constant(self, array: Any) -> str:
        name = self.unused_name(f"constant_{len(self._taken)}")
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def serialize(self, metadata: dict[str, str]) -> bytes:
        helper = self._onnx.helper
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        model = helper.make_model_gen_version(self._graph, opset_imports=opsets, producer_name="boostcore")
        helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def _value(self, operand: Any) -> str:
        return operand if isinstance(operand, str) else self.constant(operand)

    def _described(self, name: str, dtype: type, shape: Sequence[int | str]) -> Any:
        helper = self._onnx.helper
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
