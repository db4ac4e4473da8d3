"""Adds the operator acme.ScaledSquare as a Python callable, and runs a model that uses it."""

from typing import Any

import numpy as np
import onnx.parser
from numpy.typing import NDArray

import cutaway

MODEL = """
<ir_version: 9, opset_import: ["" : 17, "acme" : 1]>
main (float[n] x) => (float[n] y) {
    y = acme.ScaledSquare <factor = 0.5> (x)
}
"""


def scaled_square(x: NDArray[np.float32], factor: float = 1.0) -> NDArray[np.float32]:
    return factor * x * x


def same_as_input(x: NDArray[Any], **_attributes: Any) -> tuple[Any, tuple[int, ...]]:
    return x.dtype, x.shape


cutaway.register_operator("acme", "ScaledSquare", run=scaled_square, infer=same_as_input)
engine = cutaway.build(onnx.parser.parse_model(MODEL).SerializeToString())
print(engine.run({"x": np.array([1, 2, 3], np.float32)})["y"])
