"""Runs one model in ONNX Runtime or OpenVINO, in a process of its own, for cpu.py.

It prints one line of JSON about its first answer. Then each line that it reads is a number of
seconds, for which it times runs, and prints their median.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from numpy.typing import NDArray

import harness

Arrays = dict[str, NDArray[Any]]
Infer = Callable[[], list[NDArray[Any]]]
Loader = Callable[[Path, Arrays, int, str], Infer]
WARM_UP_SECONDS = 0.2


def onnxruntime_loader() -> tuple[str, Loader]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def load(model: Path, inputs: Arrays, threads: int, _precision: str) -> Infer:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
        return lambda: list(session.run(None, inputs))

    return onnxruntime.__version__, load


def openvino_loader() -> tuple[str, Loader]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It then uses a stub that sends nothing.
    import openvino

    def load(model: Path, inputs: Arrays, threads: int, precision: str) -> Infer:
        core = openvino.Core()
        network = core.read_model(model)
        network.reshape({name: list(array.shape) for name, array in inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        }
        request = core.compile_model(network, "CPU", settings).create_infer_request()
        return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple())

    return openvino.__version__.split("-")[0], load


LOADERS = {"onnxruntime": onnxruntime_loader, "openvino": openvino_loader}


def memory_mib(field: str) -> float:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024


def time_runs(infer: Infer, seconds: float, least: int) -> list[float]:
    times: list[float] = []
    while len(times) < least or sum(times) < seconds:
        start = time.perf_counter()
        infer()
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=LOADERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="an export's folder for one batch size")
    parser.add_argument("threads", type=int)
    parser.add_argument("precision")
    options = parser.parse_args()

    names = json.loads((options.data / "shapes.json").read_text())
    inputs = dict(zip(names, harness.load_arrays(options.data, "input"), strict=True))
    version, load = LOADERS[options.runtime]()
    start = time.perf_counter()
    infer = load(options.model, inputs, options.threads, options.precision)
    outputs = infer()
    first = {"version": version, "first_s": time.perf_counter() - start, "mib": memory_mib("VmHWM")}
    first["error"] = harness.relative_error(outputs, harness.load_arrays(options.data, "output"))
    print(json.dumps(first), flush=True)

    for line in sys.stdin:
        time_runs(infer, WARM_UP_SECONDS, 1)
        times = time_runs(infer, float(line), 5)
        print(json.dumps({"ms": 1000 * median(times), "iterations": len(times)}), flush=True)


if __name__ == "__main__":
    main()
