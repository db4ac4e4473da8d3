"""Quantises an export with ONNX Runtime's tools, as most int8 models in circulation were.

Networks that take images become Q/DQ models with u8 activations and i8 weights for each channel.
Those that take tokens are quantised dynamically.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization

import harness


class Samples:
    def __init__(self, inputs: dict[str, Any]) -> None:
        self._left = [inputs]

    def get_next(self) -> dict[str, Any] | None:
        return self._left.pop() if self._left else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="the export's folder for one batch size")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()

    names = json.loads((options.data / "shapes.json").read_text())
    inputs = dict(zip(names, harness.load_arrays(options.data, "input"), strict=True))
    model = onnx.load(options.model)
    del model.graph.value_info[:]  # The dynamic quantiser transposes weights, and leaves these stale.
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "model.onnx"
        onnx.save(model, source)
        if "input_ids" in inputs:
            quantization.quantize_dynamic(source, options.output, ["MatMul"], per_channel=True)
        else:
            quantization.quant_pre_process(source, source, skip_symbolic_shape=True)
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                source, options.output, Samples(inputs), per_channel=True, activation_type=unsigned
            )


if __name__ == "__main__":
    main()
