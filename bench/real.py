"""Cutaway against ONNX Runtime on the pretrained models of examples/pretrained, in fp32.

Each example runs once on ONNX Runtime, which records every call of every model. Those calls are then replayed on both
runtimes in turn. A row is the sum over one example's calls, so a decoder's row holds every step of its loop.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples" / "pretrained"))

import harness
from demo import EXAMPLES
from harness import Row
from models import Arrays, Model, Runtime, downloaded, on_cutaway, on_onnxruntime

COLUMNS = [
    ("model", "model", ""),
    ("calls", "calls", "d"),
    ("Cutaway, ms", "cutaway_ms", ".1f"),
    ("ONNX Runtime, ms", "onnxruntime_ms", ".1f"),
    ("time ratio", "ratio", ".2f"),
    ("error", "error", ".1e"),
    ("bound", "bound", ".0e"),
    ("answers", "verdict", ""),
]
KOKORO_PHASES = "/decoder/decoder/generator/m_source/l_sin_gen/Resize_1_output_0"
KOKORO_ANGLES = "/decoder/decoder/generator/Where_1_output_0"


@dataclass
class Call:
    path: Path
    inputs: Arrays
    outputs: Arrays


def record(name: str, runtime: Runtime) -> list[Call]:
    calls: list[Call] = []

    def recording(path: Path) -> Model:
        model = runtime(path)

        def run(inputs: Arrays) -> Arrays:
            calls.append(Call(path, inputs, model(inputs)))
            return calls[-1].outputs

        return run

    harness.log(EXAMPLES[name](recording))
    return calls


def error_of(got: Arrays, expected: Arrays) -> float:
    return harness.relative_error([got[name] for name in expected], list(expected.values()))


def check_quantised(call: Call, ours: Runtime, theirs: Runtime) -> Row:
    """One value on the edge between two steps moves every later layer, so the two runtimes round apart.

    Their distance must stay below half of what quantising itself costs.
    """
    exact = theirs(downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))(call.inputs)
    return {"error": error_of(ours(call.path)(call.inputs), call.outputs), "bound": error_of(call.outputs, exact) / 2}


def check_kokoro(call: Call, ours: Runtime, theirs: Runtime) -> Row:
    """Two steps of the model turn rounding into whole differences, so it is compared between them.

    It takes the sine of phases that have grown to 1e5, and then the angle of spectral bins that hold only noise. The
    phases are compared. What follows each step gets ONNX Runtime's phases and angles.
    """
    model = onnx.load(call.path)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kokoro.onnx"
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (KOKORO_PHASES, KOKORO_ANGLES))
        onnx.save(model, path)
        expected = dict(theirs(path)(call.inputs))
        given = {KOKORO_PHASES: expected[KOKORO_PHASES], KOKORO_ANGLES: expected.pop(KOKORO_ANGLES)}
        for node in model.graph.node:
            node.input[:] = [f"{name}.given" if name in given else name for name in node.input]
        inputs = {f"{name}.given": array for name, array in given.items()}
        for name, array in inputs.items():
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, array.shape))
        onnx.save(model, path)
        return {"error": error_of(ours(path)({**call.inputs, **inputs}), expected)}


def replay(calls: list[Call], models: dict[Path, Model], options: argparse.Namespace) -> float:
    """One thread on the CPU is timed by the processor time that it takes, which other programs disturb less."""
    clock = time.thread_time if options.threads == 1 and options.device == "cpu" else time.perf_counter
    start = clock()
    for call in calls:
        models[call.path](call.inputs)
    return 1000 * (clock() - start)


def measure(name: str, options: argparse.Namespace) -> Row:
    theirs = on_onnxruntime(options.threads)
    ours = on_cutaway(device=options.device, threads=options.threads, tuning_seconds=options.tune)
    calls = record(name, theirs)
    paths = {call.path for call in calls}
    engines = {path: ours(path) for path in paths}
    error = max(error_of(engines[call.path](call.inputs), call.outputs) for call in calls)
    row: Row = {"calls": len(calls), "error": error, "bound": 1e-4}
    if check := {"minilm_quantised": check_quantised, "kokoro": check_kokoro}.get(name):
        row |= check(calls[0], ours, theirs)
    if options.rounds == 0:
        return row

    sessions = {path: theirs(path) for path in paths}
    our_ms: list[float] = []
    their_ms: list[float] = []
    while len(our_ms) < options.rounds or sum(their_ms) < 200:
        their_ms.append(replay(calls, sessions, options))
        time.sleep(0.2)  # ONNX Runtime's threads spin for a while after a run.
        our_ms.append(replay(calls, engines, options))
    return row | {"cutaway_ms": min(our_ms), "onnxruntime_ms": min(their_ms), "ratio": min(our_ms) / min(their_ms)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=EXAMPLES, default=list(EXAMPLES), metavar="NAME")
    parser.add_argument("--device", default="cpu", help="Cutaway's; ONNX Runtime is always on the CPU")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tune", type=float, default=20, help="seconds for each model")
    parser.add_argument("--rounds", type=int, default=3, help="0 checks the answers only")
    parser.add_argument("--out", type=Path, help="folder for results.md and results.json")
    options = parser.parse_args()

    rows: list[Row] = []
    for name in options.models:
        row: Row = {"model": name}
        harness.attempt(row, measure, name, options)
        row["verdict"] = "FAILED" if "failure" in row else "ok" if row["error"] <= row["bound"] else "WRONG"
        harness.log_row(row, COLUMNS)
        rows.append(row)
    peer = f"ONNX Runtime {onnxruntime.__version__}, {options.threads} threads."
    return harness.finish(options.out, rows, f"{harness.table(rows, COLUMNS)}\n\n{peer}")


if __name__ == "__main__":
    sys.exit(main())
