"""Writes the operator acme.ScaledSquare as an ONNX function. It is then fused and tuned like any other node.

python examples/plugins/as_function.py scaled_square.onnx
cutaway run model.onnx --plugin scaled_square.onnx
"""

import sys

import onnx.parser

LIBRARY = """
<ir_version: 9, opset_import: ["" : 17, "acme" : 1]>
library () => () {}

<domain: "acme", opset_import: ["" : 17]>
ScaledSquare <factor: float = 1.0> (x) => (y) {
    factor = Constant <value_float: float = @factor> ()
    scaled = Mul(factor, x)
    y = Mul(scaled, x)
}
"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(LIBRARY), sys.argv[1])
