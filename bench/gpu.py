"""Cutaway against PyTorch (eager and torch.compile, each under a CUDA graph) on an NVIDIA GPU.

Exports and PyTorch's compilations run in parallel. Then the rows are measured one at a time, with
nothing else at work.
"""

import argparse
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import Cutaway, MeasurementError, Row, log
from suite import CORE, EXTRA, Export

BF16_ROW = ("bert_base", 32)
CASE_COLUMNS = [("model", "model", ""), ("batch", "batch", "d"), ("precision", "precision", "")]
SPEED_COLUMNS = [
    ("Cutaway, ms", "cutaway_ms", ".4f"),
    ("eager + graph, ms", "eager_ms", ".4f"),
    ("compile + graph, ms", "compiled_ms", ".4f"),
    ("speed-up on the best", "speedup", ".2f"),
    ("floor, ms", "floor_ms", ".4f"),
    ("error", "error", ".1e"),
    ("PyTorch's error", "pytorch_error", ".1e"),
    ("answers", "verdict", ""),
]
COST_COLUMNS = [
    ("exporter", "exporter", ""),
    ("layers", "layers", "d"),
    ("cold build, s", "cold_build_s", ".1f"),
    ("cached build, s", "cached_build_s", ".2f"),
    ("engine load, s", "load_s", ".2f"),
    ("memory, MiB", "memory_mb", ".0f"),
    ("PyTorch's, MiB", "pytorch_memory_mb", ".0f"),
]


@dataclass(frozen=True)
class Case:
    export: Export
    batch: int
    precision: str

    def __str__(self) -> str:
        return f"{self.export.network}-{self.batch}-{self.precision}"


class Peer:
    """A torch_peer.py process."""

    def __init__(self, case: Case, options: argparse.Namespace) -> None:
        arguments = [case.export.network, case.batch, case.precision, case.export.data(case.batch)]
        arguments += [options.iterations, *(["--no-compile"] if options.peers == "eager" else [])]
        environment = {
            "OMP_NUM_THREADS": "1",
            "TORCHINDUCTOR_COMPILE_THREADS": "3",
            "TORCHINDUCTOR_FREEZING": "1",
        }
        self._failure: MeasurementError | None = None
        self._log = options.work / f"pytorch-{case}.log"
        with self._log.open("w") as log_file:
            self._process = subprocess.Popen(
                [sys.executable, harness.HERE / "torch_peer.py", *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log_file,
                env=os.environ | environment,
                start_new_session=True,
            )

    def _reply(self, timeout: float) -> bytes:
        pipe = self._process.stdout
        assert pipe is not None
        if not select.select([pipe], [], [], max(timeout, 0))[0]:
            raise MeasurementError("PyTorch ran out of time")
        if line := pipe.readline():
            return bytes(line)
        raise MeasurementError(f"PyTorch stopped:\n{self._log.read_text(errors='replace')[-1500:]}")

    def wait_until_ready(self, deadline: float) -> None:
        try:
            self._reply(deadline - time.monotonic())
        except MeasurementError as error:
            self._failure = error
            self.stop()

    def measure(self) -> Row:
        if self._failure:
            raise self._failure
        assert self._process.stdin is not None
        try:
            self._process.stdin.write(b"time\n")
            self._process.stdin.flush()
            figures: Row = json.loads(self._reply(timeout=60))
        finally:
            self.stop()
        return figures

    def stop(self) -> None:
        """Ends the process together with its compile workers."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def measure_cutaway(case: Case, options: argparse.Namespace) -> Row:
    cutaway = Cutaway(options.cutaway, options.device, options.timeout)
    more = ["--iterations", options.iterations, *(["--layers"] if options.layers else [])]
    with tempfile.TemporaryDirectory() as scratch:
        arguments = (case.export, case.batch, case.precision, options.cache or scratch)
        report = cutaway.bench(*arguments, *more)
        figures = {
            "cutaway_ms": report["latency_ms"]["median"],
            "error": report["error"],
            "cached_build_s" if options.cache else "cold_build_s": report["build_s"],
            "memory_mb": report["peak_memory_bytes"] / 2**20,
            "report": report,
        }
        if not options.no_warm:
            engine = Path(scratch, "model.engine")
            built = cutaway.build(*arguments, engine)
            loaded = cutaway.bench_engine(engine, case.export, case.batch, "--iterations", 1, "--warmup", 0)
            figures |= {"cached_build_s": built["build_s"], "layers": built["layer_count"], "load_s": loaded["build_s"]}
            if loaded["error"] != report["error"]:
                raise MeasurementError("the saved engine gives other answers")
    return figures


def measure(case: Case, peer: Peer | None, options: argparse.Namespace) -> Row:
    row = harness.new_row(case.export, case.batch, case.precision)
    if peer:
        harness.attempt(row, peer.measure)
    harness.attempt(row, measure_cutaway, case, options)
    if "cutaway_ms" in row and "eager_ms" in row:
        row["speedup_on_eager"] = row["eager_ms"] / row["cutaway_ms"]
        if "compiled_ms" in row:
            row["speedup"] = min(row["eager_ms"], row["compiled_ms"]) / row["cutaway_ms"]
    harness.judge(row)
    return row


def summary(rows: list[Row]) -> str:
    core = [row for row in rows if row["model"] in CORE and row["precision"] == "fp16"]
    machines = {f"{row['gpu']}, PyTorch {row['pytorch']}." for row in rows if "gpu" in row}
    ceiling = max((row.get("peak_flops", 0) for row in rows), default=0)
    floors = [row | {"floor_ms": 1e3 * row["flops"] / ceiling} if "flops" in row else row for row in rows]
    paragraphs = [
        *machines,
        f"The floor is a network's operations at {ceiling / 1e12:.0f} TFLOP/s." if ceiling else "",
        harness.table(floors, CASE_COLUMNS + SPEED_COLUMNS),
        harness.table(rows, CASE_COLUMNS + COST_COLUMNS),
        harness.mean_speedup(core, "speedup", "the best PyTorch column, core models in fp16"),
        harness.mean_speedup(core, "speedup_on_eager", "eager + graph, core models in fp16"),
    ]
    return "\n\n".join(filter(None, paragraphs))


def layer_tables(rows: list[Row]) -> str:
    sections = []
    for row in rows:
        lines = [f"{row['model']}, batch {row['batch']}, {row['precision']}"]
        for layer in row.get("report", {}).get("layers") or []:
            what = [layer.get(key) for key in ("type", "tactic", "name")]
            microseconds = 1000 * (layer.get("ms") or 0)
            lines.append(f"{microseconds:9.1f} us  {'  '.join(map(str, filter(None, what)))}")
        sections.append("\n".join(lines))
    return "\n\n".join(sections) + "\n"


def parse_options() -> argparse.Namespace:
    parser = harness.common_options(__doc__, CORE | EXTRA)
    add = parser.add_argument
    add("--device", default="cuda", help="Cutaway's device")
    add("--batches", type=int, nargs="+", default=[1, 32])
    add("--precisions", nargs="+", help="default: fp16, and one row in bf16")
    add("--peers", choices=("all", "eager", "none"), default="all")
    add("--iterations", type=int, default=200)
    add("--no-warm", action="store_true", help="skip the build from a warm cache, and the saved engine")
    add("--cache", help="build with this cache folder, in place of an empty one for each row")
    add("--layers", action="store_true", help="keep the time of each layer, in OUT/layers.txt")
    return parser.parse_args()


def choose_cases(options: argparse.Namespace) -> list[Case]:
    exports = {name: Export.under(options.work, name, options.exporter) for name in options.models}
    cases = [
        Case(export, batch, precision)
        for precision in options.precisions or ["fp16"]
        for export in exports.values()
        for batch in options.batches
    ]
    name, batch = BF16_ROW
    # The bound for bf16 is twice PyTorch's own error, so that row needs the peer.
    wants_bf16_row = not options.precisions and options.peers != "none"
    if wants_bf16_row and name in exports and batch in options.batches:
        cases.append(Case(exports[name], batch, "bf16"))
    return cases


def main() -> int:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    cases = choose_cases(options)
    rows: list[Row] = []
    with ExitStack() as cleanup:
        deadline = time.monotonic() + options.timeout
        peers = {case: Peer(case, options) for case in cases if options.peers != "none"}
        for peer in peers.values():
            cleanup.callback(peer.stop)
        on_gpu = options.device.startswith("cuda")
        harness.export_all(options, lambda _: options.batches, "cuda" if on_gpu else "cpu")
        for case, peer in peers.items():
            peer.wait_until_ready(deadline)
            log(f"done waiting for PyTorch on {case}")

        for case in cases:
            rows.append(measure(case, peers.get(case), options))
            harness.log_row(rows[-1], CASE_COLUMNS + SPEED_COLUMNS + COST_COLUMNS)
            harness.write_results(options.out, rows, summary(rows))  # In case time runs out.
            if options.layers and options.out:
                (options.out / "layers.txt").write_text(layer_tables(rows))
    return harness.finish(options.out, rows, summary(rows))


if __name__ == "__main__":
    sys.exit(main())
