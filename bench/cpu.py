"""Cutaway against the faster of ONNX Runtime and OpenVINO, on the CPU.

They take turns over several rounds, so that other load on the machine falls on all of them, and a
runtime is stopped while it is not its turn. Each one's figure is the median of its best round.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path

import numpy as np
import onnx.parser

import harness
from harness import MeasurementError, Row
from suite import CORE, CPU_EXTRA, Export

PEERS = ("onnxruntime", "openvino")
BATCHES = {"model_gn": 32}  # Every other network runs at batch 1.
QUANTISED = ("resnet50", "mobilenet_v2", "minilm")
TIMES = [
    ("model", "model", ""),
    ("type", "precision", ""),
    ("threads", "threads", "d"),
    ("Cutaway, ms", "cutaway_ms", ".2f"),
    ("ONNX Runtime", "onnxruntime_ms", ".2f"),
    ("OpenVINO", "openvino_ms", ".2f"),
    ("speed-up", "speedup", ".2f"),
    ("share of peak", "share", ".0%"),
    ("error", "cutaway_error", ".1e"),
    ("answers", "verdict", ""),
]
COSTS = [
    *TIMES[:3],
    ("first answer: Cutaway, s", "cutaway_first_s", ".2f"),
    ("tuned", "cutaway_tuned_s", ".2f"),
    ("OpenVINO", "openvino_first_s", ".2f"),
    ("peak memory: Cutaway, MiB", "cutaway_mib", ".0f"),
    ("ONNX Runtime", "onnxruntime_mib", ".0f"),
]

# A child's peak memory starts at its parent's, so a process that is smaller than the program has to start it.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, used.ru_maxrss / 1024)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Case:
    export: Export
    precision: str
    threads: int

    @property
    def data(self) -> Path:
        return self.export.data(BATCHES.get(self.export.network, 1))

    @property
    def model(self) -> Path:
        return self.export.folder / "model.int8.onnx" if self.precision == "int8" else self.export.model


class Cutaway:
    def __init__(self, case: Case, options: argparse.Namespace, scratch: str) -> None:
        self._case = case
        self._options = options
        self._scratch = Path(scratch)

    def _command(self, verb: str, *more: object) -> list[str]:
        words = [self._options.cutaway, verb, self._case.model, "--json", "--device", "cpu", *more]
        words += ["--threads", self._case.threads, "--inputs", self._case.data]
        return [*map(str, words), "--precision", "bf16" if self._case.precision == "bf16" else "fp32"]

    def call(self, verb: str, *more: object) -> Row:
        text = harness.run(self._command(verb, *more), self._options.timeout, CUTAWAY_CACHE_DIR=str(self._scratch))
        report: Row = json.loads(text)
        return report

    def cost(self) -> tuple[float, float]:
        """The seconds and the peak MiB of one run."""
        command = [sys.executable, "-I", "-S", "-c", LAUNCHER, *self._command("run", "--no-cache")]
        seconds, mib = harness.run(command, self._options.timeout).split()
        return float(seconds), float(mib)

    def first_answer(self) -> Row:
        """A whole process, with no cache. Then again with tuning, whose answers are checked."""
        first_s, mib = self.cost()
        report = self.call("bench", "--iterations", 1, "--warmup", 0, "--save-outputs", self._scratch / "answers")
        got, expected = (harness.load_arrays(side, "output") for side in (self._scratch / "answers", self._case.data))
        tuned_s = report["build_s"] + report["latency_ms"]["max"] / 1000
        return {
            "first_s": first_s,
            "mib": mib,
            "tuned_s": tuned_s,
            "error": harness.relative_error(got, expected),
        }

    def time(self, seconds: float) -> float:
        return float(self.call("bench", "--duration", seconds, "--iterations", 5)["latency_ms"]["median"])

    def arithmetic(self) -> Row:
        report = self.call("profile", "--iterations", 1, "--warmup", 0)
        return {
            "flops": sum(layer["flops"] or 0 for layer in report["layers"]),
            "peak": report["ceilings"]["flops_per_s"],
        }


class Peer:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def first_answer(self) -> Row:
        return self._hear()

    def time(self, seconds: float) -> float:
        self._process.send_signal(signal.SIGCONT)
        print(seconds, file=self._process.stdin, flush=True)
        return float(self._hear()["ms"])

    def _hear(self) -> Row:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise MeasurementError(f"no answer from {self._process.args!r}")
        self._process.send_signal(signal.SIGSTOP)
        figures: Row = json.loads(line)
        return figures


@contextlib.contextmanager
def start_peer(name: str, case: Case) -> Iterator[Peer]:
    words = [sys.executable, harness.HERE / "cpu_peer.py", name, case.model, case.data, case.threads, case.precision]
    with subprocess.Popen([*map(str, words)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Peer(process)
        finally:
            process.kill()


def idle_memory(options: argparse.Namespace) -> dict[str, float]:
    """Each runtime's peak on a model of one node: its process and its libraries, Python too for the peers."""
    with tempfile.TemporaryDirectory() as scratch:
        case = Case(Export("one node", "", Path(scratch)), "fp32", 1)
        text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
        onnx.save(onnx.parser.parse_model(text), case.model)
        case.data.mkdir()
        case.export.shapes_file(1).write_text('{"x": [1]}')
        for stem in ("input", "output"):
            np.save(case.data / f"{stem}_0.npy", np.ones(1, np.float32))
        idle = {"cutaway": Cutaway(case, options, scratch).cost()[1]}
        for name in options.peers:
            with start_peer(name, case) as peer:
                idle[name] = peer.first_answer()["mib"]
    return idle


def measure(case: Case, options: argparse.Namespace, idle: dict[str, float]) -> Row:
    if not case.model.exists() and case.precision == "int8":
        command = [sys.executable, harness.HERE / "to_int8.py", case.export.model, case.data, case.model]
        harness.run(command, options.timeout)
    peers = [name for name in options.peers if case.precision != "bf16" or name == "openvino"]
    row: Row = {}
    with contextlib.ExitStack() as stack:
        cutaway = Cutaway(case, options, stack.enter_context(tempfile.TemporaryDirectory()))
        runtimes: dict[str, Cutaway | Peer] = {}
        for name in ("cutaway", *peers):
            runtimes[name] = cutaway if name == "cutaway" else stack.enter_context(start_peer(name, case))
            row |= {f"{name}_{key}": value for key, value in runtimes[name].first_answer().items()}
            row[f"{name}_mib"] -= idle[name]
        for _, name in product(range(options.rounds), runtimes):
            row[f"{name}_ms"] = min(runtimes[name].time(options.seconds), row.get(f"{name}_ms", float("inf")))
        if case.precision == "fp32" and not options.no_share:
            row |= cutaway.arithmetic()

    # With fewer bits, the error may be half as large again as the peers', which round the same model their own way.
    errors = [1.5 * row[f"{name}_error"] for name in peers if case.precision != "fp32"]
    row["verdict"] = (
        "ok" if row["cutaway_error"] <= max(errors, default=harness.error_bound(case.precision)) else "WRONG"
    )
    if rivals := [row[f"{name}_ms"] for name in peers if not options.avx2 or name != "onnxruntime"]:
        row["speedup"] = min(rivals) / row["cutaway_ms"]
    return row


def summary(rows: list[Row]) -> str:
    """The peak for a number of threads is the best rate that `cutaway profile` saw on its large product."""
    for row in rows:
        if "flops" in row:
            peak = max(other.get("peak", 0) for other in rows if other["threads"] == row["threads"])
            row["share"] = row["flops"] / peak / (row["cutaway_ms"] / 1000)
    lines = [harness.table(rows, TIMES), ""]
    for precision, alike in groupby(rows, lambda row: row["precision"]):
        lines.append(harness.mean_speedup(list(alike), "speedup", f"the faster peer in {precision}"))
    versions = {f"{name} {row[f'{name}_version']}" for row in rows for name in PEERS if f"{name}_version" in row}
    most_threads = [row for row in rows if row["threads"] == max(other["threads"] for other in rows)]
    return "\n".join([*lines, "", harness.table(most_threads, COSTS), "", f"Peers: {', '.join(sorted(versions))}."])


def main() -> int:
    parser = harness.common_options(__doc__, CORE | CPU_EXTRA)
    add = parser.add_argument
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--precisions", nargs="+", choices=("fp32", "int8", "bf16"), default=["fp32", "int8"])
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--avx2", action="store_true", help="cap Cutaway and most of OpenVINO; ONNX Runtime cannot be, so is no rival")
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=0.5, help="length of one turn")
    add("--no-share", action="store_true", help="save the time that measuring the peak takes")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(CUTAWAY_CPU_ISA="avx2", ONEDNN_MAX_CPU_ISA="AVX2_VNNI")

    exports = harness.export_all(options, lambda name: [BATCHES.get(name, 1)], "cpu")
    idle = idle_memory(options)
    rows: list[Row] = []
    for precision, export, threads in product(options.precisions, exports, options.threads):
        if precision == "int8" and export.network not in QUANTISED:
            continue
        row = {"model": export.network, "precision": precision, "threads": threads, "verdict": "FAILED"}
        harness.attempt(row, measure, Case(export, precision, threads), options, idle)
        harness.log_row(row, TIMES)
        rows.append(row)
    beyond = ", ".join(f"{name} {mib:.0f} MiB" for name, mib in idle.items())
    text = f"{summary(rows)}\nMemory is counted beyond the peak on a model of one node: {beyond}."
    return harness.finish(options.out, rows, text)


if __name__ == "__main__":
    sys.exit(main())
