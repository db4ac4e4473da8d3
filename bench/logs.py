"""How long `cutaway inspect` takes over a 200 MB verbose trtexec log, and how much memory it needs."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "bin" / "cutaway"
STAMP = "[01/02/2025-03:04:05]"


def write_log(path: Path, megabytes: int) -> None:
    """Lines of the kinds, and in the shares, that a verbose build prints."""
    lines = [
        f"{STAMP} [V] [TRT] --------------- Timing Runner: /layer/Conv + /layer/Relu (CaskConvolution[0x80000009])"
    ]
    for tactic in range(10):
        lines.append(
            f"{STAMP} [V] [TRT] Tactic Name: sm80_xmma_fprop_implicit_gemm Tactic: {tactic:#018x} Time: 0.0123"
        )
    lines.append(f"{STAMP} [V] [TRT] >>>>>>>>>>>>>>> Chose Runner Type: CaskConvolution Tactic: 0x0000000000000007")
    lines.append(f"{STAMP} [V] [TRT] Skipping tactic 0x0000000000000003 due to insufficient memory on requested size")
    block = "".join(line + "\n" for line in lines) * 500
    banner = "TensorRT.trtexec [TensorRT v100300] # trtexec --onnx=model.onnx --verbose\n"
    with path.open("w") as log:
        log.write(f"&&&& RUNNING {banner}")
        while log.tell() < megabytes * 10**6:
            log.write(block)
        log.write(f"{STAMP} [I] Throughput: 123.5 qps\n&&&& PASSED {banner}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "verbose.log"
        write_log(log, megabytes)
        start = time.perf_counter()
        with subprocess.Popen([PROGRAM, "inspect", log, "--json"], stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            report = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
    if (report["status"], report["throughput_qps"]) != ("passed", 123.5):
        raise SystemExit("the log was misread")
    busy = usage.ru_utime + usage.ru_stime
    print(f"{megabytes} MB in {seconds:.2f} s ({busy:.2f} s of processor time), with {usage.ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    main()
