"""Cutaway against ONNX Runtime on the CPU, in fp32.

The two take turns over several rounds, so that other load on the machine falls on both. The
figure for each is the median of its best round.
"""

import argparse
import sys
import tempfile
import time
from statistics import median

import onnxruntime

import harness
from harness import Cutaway, Row
from suite import CORE, Export

BATCHES = {"model_gn": 32}  # Every other network runs at batch 1.
WARM_UP_RUNS = 3
COLUMNS = [
    ("model", "model", ""),
    ("exporter", "exporter", ""),
    ("batch", "batch", "d"),
    ("Cutaway, ms", "cutaway_ms", ".2f"),
    ("ONNX Runtime, ms", "onnxruntime_ms", ".2f"),
    ("speed-up", "speedup", ".2f"),
    ("error", "error", ".1e"),
    ("ONNX Runtime's error", "onnxruntime_error", ".1e"),
    ("cold build, s", "cold_build_s", ".1f"),
    ("answers", "verdict", ""),
]


def time_onnxruntime(export: Export, batch: int, threads: int, seconds: float) -> Row:
    """The session ends with this call, so its spinning threads cannot slow Cutaway's turn."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(export.model, settings, ["CPUExecutionProvider"])
    arrays = harness.load_arrays(export.data(batch), "input")
    inputs = dict(zip(export.shapes(batch), arrays, strict=True))
    for _ in range(WARM_UP_RUNS):
        outputs = session.run(None, inputs)
    times: list[float] = []
    while len(times) < 10 or sum(times) < seconds:
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    error = harness.relative_error(outputs, harness.load_arrays(export.data(batch), "output"))
    return {"ms": 1000 * median(times), "iterations": len(times), "error": error}


def measure(export: Export, batch: int, options: argparse.Namespace) -> Row:
    cutaway = Cutaway(options.cutaway, "cpu", options.timeout, options.threads)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(options.rounds):
            theirs.append(time_onnxruntime(export, batch, options.threads, options.seconds))
            iterations = theirs[-1]["iterations"]
            ours.append(cutaway.bench(export, batch, "fp32", cache, "--iterations", iterations))
    cutaway_ms = min(report["latency_ms"]["median"] for report in ours)
    onnxruntime_ms = min(figures["ms"] for figures in theirs)
    return {
        "cutaway_ms": cutaway_ms,
        "onnxruntime_ms": onnxruntime_ms,
        "speedup": onnxruntime_ms / cutaway_ms,
        "error": max(report["error"] for report in ours),
        "onnxruntime_error": theirs[0]["error"],
        "cold_build_s": ours[0]["build_s"],
    }


def main() -> int:
    parser = harness.common_options(__doc__, CORE)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0, help="length of one turn")
    options = parser.parse_args()
    onnxruntime.disable_telemetry_events()

    batches = {name: BATCHES.get(name, 1) for name in options.models}
    rows: list[Row] = []
    for export in harness.export_all(options, lambda name: [batches[name]], "cpu"):
        batch = batches[export.network]
        row = harness.new_row(export, batch, "fp32")
        harness.attempt(row, measure, export, batch, options)
        harness.judge(row)
        harness.log_row(row, COLUMNS)
        rows.append(row)

    core = [row for row in rows if row["model"] in CORE]
    peer = f"ONNX Runtime {onnxruntime.__version__}, {options.threads} threads, core models"
    text = f"{harness.table(rows, COLUMNS)}\n\n{harness.mean_speedup(core, 'speedup', peer)}"
    return harness.finish(options.out, rows, text)


if __name__ == "__main__":
    sys.exit(main())
