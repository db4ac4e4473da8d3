"""What the benchmarks share: options, exports, runs of Cutaway, errors and tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suite import EVERY, EXPORTER_CHOICES, Export

HERE = Path(__file__).resolve().parent
FP32_ERROR_BOUND = 1e-4
FP16_ERROR_BOUND = 1e-2
STARTED = time.monotonic()

Row = dict[str, Any]
Column = tuple[str, str, str]  # Heading, key in the row, format specification.


class MeasurementError(Exception):
    """One row could not be measured. The others go on."""


def log(message: str) -> None:
    print(f"[{time.monotonic() - STARTED:6.1f} s] {message}", file=sys.stderr, flush=True)


def common_options(description: str | None, models: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    build = HERE.parent / "build"
    add("--cutaway", type=Path, default=build / "bin/cutaway", help="the program to measure")
    add("--models", nargs="+", choices=EVERY, default=list(models), metavar="NAME")
    add("--exporter", choices=EXPORTER_CHOICES, default="default")
    add("--work", type=Path, default=build / "bench", help="exports are kept here, and reused")
    add("--out", type=Path, help="folder for results.md and results.json")
    add("--timeout", type=float, default=300, help="seconds for any one step")
    return parser


def run(command: Sequence[object], timeout: float, **environment: str) -> str:
    """Returns the command's standard output."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            env=os.environ | environment,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MeasurementError(str(error)) from error
    if done.returncode != 0:
        said = f"{done.stdout[:1500]}\n{done.stderr[-1500:]}".strip()
        raise MeasurementError(f"exit status {done.returncode} from {' '.join(words)}\n{said}")
    return done.stdout


def export_all(options: argparse.Namespace, batches_of: Callable[[str], Sequence[int]], device: str) -> list[Export]:
    """Exports in parallel. A failure is logged here, and fails the rows that need the export."""
    exports = [Export.under(options.work, name, options.exporter) for name in options.models]
    cores = len(os.sched_getaffinity(0))
    threads = str(max(1, cores // len(exports)))

    def export_one(export: Export) -> None:
        batches = batches_of(export.network)
        if all(export.shapes_file(batch).exists() for batch in batches):
            return
        command = [sys.executable, HERE / "export.py", export.network, export.folder]
        command += ["--exporter", export.exporter, "--device", device, "--batches"]
        try:
            run([*command, *batches], options.timeout, OMP_NUM_THREADS=threads)
            log(f"exported {export.folder.name}")
        except MeasurementError as error:
            log(f"could not export {export.folder.name}: {error}")

    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(export_one, exports))
    return exports


def load_arrays(folder: Path, stem: str) -> list[NDArray[Any]]:
    count = len(list(folder.glob(f"{stem}_*.npy")))
    return [np.load(folder / f"{stem}_{index}.npy") for index in range(count)]


def relative_error(got: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    """The largest relative L2 error of any output; NaN if any output holds one."""
    got_shapes, expected_shapes = ([array.shape for array in side] for side in (got, expected))
    if got_shapes != expected_shapes:
        raise MeasurementError(f"outputs have shapes {got_shapes}, not {expected_shapes}")
    errors = [
        np.linalg.norm(ours.astype(np.float64) - theirs) / np.linalg.norm(theirs)
        for ours, theirs in zip(got, expected, strict=True)
    ]
    return float(np.max(errors))


def error_bound(precision: str, pytorch_error: float = 0.0) -> float:
    """`pytorch_error` is PyTorch's own error in that precision, where it was measured."""
    if precision == "fp32":
        return FP32_ERROR_BOUND
    return max(FP16_ERROR_BOUND, 2 * pytorch_error)


@dataclass(frozen=True)
class Cutaway:
    program: Path
    device: str
    timeout: float
    threads: int | None = None

    def _command(self, verb: str, export: Export, batch: int, precision: str) -> list[object]:
        if not export.shapes_file(batch).exists():
            raise MeasurementError("the export failed")
        shapes = ",".join(f"{name}:{'x'.join(map(str, sizes))}" for name, sizes in export.shapes(batch).items())
        command: list[object] = [self.program, verb, export.model, "--json", "--device", self.device]
        command += ["--precision", precision, "--shapes", shapes]
        return [*command, "--threads", self.threads] if self.threads else command

    def build(self, export: Export, batch: int, precision: str, cache: str, engine: Path) -> Row:
        """The JSON of `cutaway build`."""
        command = [*self._command("build", export, batch, precision), "-o", engine]
        report: Row = json.loads(run(command, self.timeout, CUTAWAY_CACHE_DIR=cache))
        return report

    def bench_engine(self, engine: Path, export: Export, batch: int, *more: object) -> Row:
        """Like `bench`, for a saved engine. It gets no help from a cache."""
        with tempfile.TemporaryDirectory() as empty_cache:
            return self._measure([self.program, "bench", engine, "--json", *more], export, batch, empty_cache)

    def bench(self, export: Export, batch: int, precision: str, cache: str, *more: object) -> Row:
        """The JSON of `cutaway bench`, with the `error` of its answers against PyTorch's."""
        return self._measure([*self._command("bench", export, batch, precision), *more], export, batch, cache)

    def _measure(self, command: list[object], export: Export, batch: int, cache: str) -> Row:
        command = [*command, "--inputs", export.data(batch)]
        with tempfile.TemporaryDirectory() as answers:
            text = run([*command, "--save-outputs", answers], self.timeout, CUTAWAY_CACHE_DIR=cache)
            got = load_arrays(Path(answers), "output")
        report: Row = json.loads(text)
        report["error"] = relative_error(got, load_arrays(export.data(batch), "output"))
        return report


def new_row(export: Export, batch: int, precision: str) -> Row:
    return {
        "model": export.network,
        "exporter": export.exporter,
        "batch": batch,
        "precision": precision,
    }


def attempt(row: Row, step: Callable[..., Row], *arguments: object) -> None:
    """Adds the step's figures to the row, or its failure."""
    try:
        row |= step(*arguments)
    except Exception as error:  # Whatever it is, it must not cost the rows that follow.
        row["failure"] = f"{type(error).__name__}: {error}"


def judge(row: Row) -> None:
    bound = error_bound(row["precision"], row.get("pytorch_error", 0.0))
    if "failure" in row:
        row["verdict"] = "FAILED"
    else:
        row["verdict"] = "ok" if row["error"] <= bound else "WRONG"


def mean_speedup(rows: Sequence[Row], key: str, against: str) -> str:
    ratios = [row[key] for row in rows if key in row]
    if not ratios:
        return ""
    return (
        f"Against {against}: geometric mean {geometric_mean(ratios):.2f}x, "
        f"worst row {min(ratios):.2f}x ({len(ratios)} of {len(rows)} rows)."
    )


def table(rows: Sequence[Row], columns: Sequence[Column]) -> str:
    """Markdown, without the columns that no row fills."""
    shown = [column for column in columns if any(column[1] in row for row in rows)]
    lines = [[heading for heading, _, _ in shown], ["---"] * len(shown)]
    lines += [[format(row[key], spec) if key in row else "" for _, key, spec in shown] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def log_row(row: Row, columns: Sequence[Column]) -> None:
    log(", ".join(f"{key} {row[key]:{spec}}" for _, key, spec in columns if key in row))
    if "failure" in row:
        log(row["failure"])


def write_results(out: Path | None, rows: Sequence[Row], text: str) -> None:
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "results.md").write_text(text + "\n")
        (out / "results.json").write_text(json.dumps({"rows": rows}, indent=1) + "\n")


def finish(out: Path | None, rows: Sequence[Row], text: str) -> int:
    """Prints and saves the results. The exit status depends on the answers, never on speed."""
    write_results(out, rows, text)
    print(text, flush=True)
    return 0 if all(row["verdict"] == "ok" for row in rows) else 1
