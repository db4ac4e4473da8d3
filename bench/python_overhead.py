"""The time of one call from Python on a one-node model, beside ONNX Runtime's, and the time of `import cutaway`.

Run it with `./dev python bench/python_overhead.py`.
"""

import os
import subprocess
import sys
import timeit
from collections.abc import Callable

import numpy as np
import onnx.parser
import onnxruntime

import cutaway

MODEL = '<ir_version: 9, opset_import: ["" : 17]> one (float[1,4] x) => (float[1,4] y) { y = Relu(x) }'
CALLS = 2000
ROUNDS = 50


def import_milliseconds(module: str) -> float:
    code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    with_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # As an installed package has.
    return 1000 * min(float(subprocess.check_output([sys.executable, "-c", code], env=with_bytecode)) for _ in range(9))


def main() -> None:
    model = onnx.parser.parse_model(MODEL)
    inputs = {"x": np.ones((1, 4), np.float32)}
    engine = cutaway.build(model, device="cpu")
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    calls: dict[str, Callable[[], object]] = {
        "cutaway": lambda: engine.run(inputs),
        "onnxruntime": lambda: session.run(None, inputs),
    }
    # The two take turns, so that other load on the machine falls on both.
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls.values()] for _ in range(ROUNDS)]
    print("| | one call, us | import, ms |\n| --- | --- | --- |")
    for name, seconds in zip(calls, np.min(rounds, axis=0), strict=True):
        print(f"| {name} | {1e6 * seconds / CALLS:.1f} | {import_milliseconds(name):.0f} |")


if __name__ == "__main__":
    main()
