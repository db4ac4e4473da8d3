#!/usr/bin/env python3
"""Runs GoogleTest programs and counts the results.

This file stands alone, because it is also the bundle's `run-tests`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

WITHOUT_SLOW_TESTS = "-Slow*:*/Slow*"


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped)

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"

    @property
    def exit_status(self) -> int:
        return 0 if self.passed and not self.failed else 1


def run_program(program: Path, test_filter: str, env: Mapping[str, str]) -> Tally:
    """Prints one line, the reasons for skips, and the program's own output if anything failed."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        result = subprocess.run(
            [program, f"--gtest_filter={test_filter}", f"--gtest_output=json:{report}"],
            env={"CUTAWAY_CACHE_DIR": str(Path(scratch) / "cache"), **env, **os.environ},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        suites = json.loads(report.read_text(errors="replace"))["testsuites"] if report.exists() else []

    tests = [test for suite in suites for test in suite["testsuite"]]
    failed = sum("failures" in test for test in tests)
    skips = [test for test in tests if "failures" not in test and test["result"] != "COMPLETED"]
    passed = len(tests) - failed - len(skips)
    lines = []
    if result.returncode != 0:
        lines += [*_without_passing_tests(result.stdout), f"{program.name} ended with status {result.returncode}"]
        failed = max(failed, 1)  # A crash leaves no report.
    tally = Tally(passed, failed, len(skips))
    lines.append(f"{program.name}: {tally} ({time.monotonic() - start:.1f} s)")
    reasons = Counter(test.get("skipped", [{"message": "disabled"}])[0]["message"].strip() for test in skips)
    lines += [f"  skipped {count}: {reason.splitlines()[-1]}" for reason, count in reasons.most_common(5)]
    print("\n".join(lines), flush=True)
    return tally


def run_programs(programs: Sequence[Path], test_filter: str, env: Mapping[str, str], jobs: int) -> Tally:
    with ThreadPoolExecutor(jobs) as pool:
        return sum(pool.map(lambda program: run_program(program, test_filter, env), programs), Tally())


def _without_passing_tests(output: str) -> list[str]:
    kept: list[str] = []
    start_of_test = 0
    for line in output.splitlines():
        if line.startswith("[ RUN      ]"):
            start_of_test = len(kept)
        if line.startswith(("[       OK ]", "[  SKIPPED ]")):
            del kept[start_of_test:]
        elif line and not line.startswith("[----------]"):
            kept.append(line)
            if line.startswith(("[  FAILED  ]", "[==========]")):
                start_of_test = len(kept)
    return kept


def main() -> int:
    bundle = Path(__file__).resolve().parent
    programs = sorted(program.name for program in bundle.glob("bin/test_*"))
    parser = argparse.ArgumentParser(description="Runs the tests in this bundle.")
    parser.add_argument("programs", nargs="*", default=programs, help=f"default: {' '.join(programs)}")
    parser.add_argument("--long", action="store_true", help="add the slow tests")
    parser.add_argument("--filter", help="run the tests that match this GoogleTest filter")
    parser.add_argument("--jobs", type=int, default=4, help="programs to run at a time")
    options = parser.parse_args()
    if missing := set(options.programs) - set(programs):
        parser.error(f"this bundle has no {', '.join(sorted(missing))}")

    env = {"CUTAWAY_SOURCE_DIR": str(bundle / "source"), "CUTAWAY_ONNX_TEST_DATA": str(bundle / "onnx-test-data")}
    test_filter = options.filter or ("*" if options.long else WITHOUT_SLOW_TESTS)
    tally = run_programs([bundle / "bin" / name for name in options.programs], test_filter, env, options.jobs)
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    sys.exit(main())
