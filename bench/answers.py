"""Checks Cutaway's answers against PyTorch's on many families of networks, without timing."""

import sys
import tempfile
from collections.abc import Iterable
from itertools import product

import harness
from harness import Cutaway, Row
from suite import ANSWERS_ONLY, CORE, EXTRA

COLUMNS = [
    ("model", "model", ""),
    ("exporter", "exporter", ""),
    ("batch", "batch", "d"),
    ("precision", "precision", ""),
    ("error", "error", ".1e"),
    ("answers", "verdict", ""),
]


def check(description: str | None, models: Iterable[str]) -> int:
    parser = harness.common_options(description, models)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batches", type=int, nargs="+", default=[3])
    parser.add_argument("--precisions", nargs="+", default=["fp32"])
    options = parser.parse_args()

    cutaway = Cutaway(options.cutaway, options.device, options.timeout)
    exports = harness.export_all(options, lambda _: options.batches, "cpu")
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as cache:
        for case in product(exports, options.batches, options.precisions):
            row = harness.new_row(*case)
            harness.attempt(row, cutaway.bench, *case, cache, "--iterations", 1)
            harness.judge(row)
            harness.log_row(row, COLUMNS)
            rows.append(row)
    return harness.finish(options.out, rows, harness.table(rows, COLUMNS))


if __name__ == "__main__":
    sys.exit(check(__doc__, CORE | EXTRA | ANSWERS_ONLY))
