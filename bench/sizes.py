"""What input sizes that change cost: the time to plan a new one for BERT-base, and the memory after 10,000."""

import argparse
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnx.parser

import cutaway

SMALL = """
<ir_version: 9, opset_import: ["" : 17]>
main (float[n,64] x, float[64,64] w) => (float[n,64] y) {
    q = MatMul(x, w)
    k = Transpose(x)
    first = Constant <value_ints = [0]> ()
    row = Gather(q, first)
    scores = MatMul(row, k)
    weights = Softmax(scores)
    mixed = MatMul(weights, x)
    y = Add(q, mixed)
}
"""


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) / 256


def new_size_ms(model: Path, device: str) -> float:
    """The first run at a length, less the second, in the processor time of one thread."""

    def inputs(length: int) -> list[np.typing.NDArray[np.int64]]:
        return [np.ones((1, length), np.int64) for _ in engine.inputs]

    def run_ms(length: int) -> float:
        start = time.thread_time()
        engine.run(inputs(length))
        return 1000 * (time.thread_time() - start)

    engine = cutaway.build(model, device=device, threads=1, tuning_seconds=2)
    return median(run_ms(length) - run_ms(length) for length in range(20, 130, 7))


def memory_mib(device: str, sizes: int) -> list[float]:
    """After each fifth of the sizes. The largest come first, so that only a leak can make it grow."""
    engine = cutaway.build(onnx.parser.parse_model(SMALL).SerializeToString(), device=device)
    marks = []
    for done, rows in enumerate(range(sizes, 0, -1), start=1):
        engine.run([np.zeros((rows, 64), np.float32), np.zeros((64, 64), np.float32)])
        if done % (sizes // 5) == 0:
            marks.append(resident_mib())
    return marks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bert", type=Path, help="from: python bench/export.py bert_base FOLDER")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sizes", type=int, default=10_000)
    options = parser.parse_args()
    marks = ", ".join(f"{mib:.0f}" for mib in memory_mib(options.device, options.sizes))
    print(f"Resident MiB after each fifth of {options.sizes} sizes: {marks}")
    print(f"A new sequence length costs {new_size_ms(options.bert, options.device):.0f} ms (median)")
    return 0


if __name__ == "__main__":
    sys.exit(main())
