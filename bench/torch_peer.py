"""Times PyTorch on one row of the GPU benchmark, eager and compiled, each under a CUDA graph.

It compiles and captures, prints `ready`, waits for a line on standard input, then times and prints
one line of JSON. So many rows can compile at once and still be timed one at a time.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

import networks
from harness import load_arrays, relative_error

DTYPES = {
    "fp32": torch.float32,
    "tf32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
}
WARM_UP_REPLAYS = 20


def on_device(name: str, tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Inputs come in the type and layout that suit PyTorch best, so that it converts nothing."""
    if name == "attention_mask":
        # From a 2-D mask, transformers would test for padding on the host, which no graph can do.
        return tensor.cuda()[:, None, None, :].bool()
    if tensor.is_floating_point():
        return tensor.to("cuda", dtype, memory_format=torch.channels_last)
    return tensor.cuda()


def capture(model: Callable[..., Any], inputs: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, Any]:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            model(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = model(*inputs)
    graph.replay()
    torch.cuda.synchronize()
    return graph, outputs


def median_ms(graph: torch.cuda.CUDAGraph, iterations: int) -> float:
    """Replays are queued back to back, each between two events."""
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(iterations)]
    for _ in range(WARM_UP_REPLAYS):
        graph.replay()
    for start, stop in events:
        start.record()
        graph.replay()
        stop.record()
    torch.cuda.synchronize()
    return float(median(start.elapsed_time(stop) for start, stop in events))


def count_flops(model: Callable[..., Any], inputs: list[Tensor]) -> int:
    """Of products, convolutions and attention. PyTorch's fused encoder layers would hide theirs."""
    torch.backends.mha.set_fastpath_enabled(False)
    counter = FlopCounterMode(display=False)
    with counter:
        model(*inputs)
    torch.backends.mha.set_fastpath_enabled(True)
    return int(counter.get_total_flops())


def peak_flops() -> float:
    """The rate of a large fp16 product, in a burst too short to heat the GPU."""
    side = 8192
    a, b = torch.randn(2, side, side, device="cuda", dtype=torch.float16)
    events = [torch.cuda.Event(enable_timing=True) for _ in range(6)]
    for event in events:
        torch.mm(a, b)
        event.record()
    torch.cuda.synchronize()
    return float(2e3 * side**3 / min(start.elapsed_time(stop) for start, stop in pairwise(events)))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network")
    parser.add_argument("batch", type=int)
    parser.add_argument("precision", choices=DTYPES)
    parser.add_argument("answers", type=Path, help="folder with the fp32 answers")
    parser.add_argument("iterations", type=int)
    parser.add_argument("--no-compile", action="store_true")
    options = parser.parse_args()

    # Whatever the libraries print must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    torch.backends.cuda.matmul.allow_tf32 = options.precision == "tf32"
    torch.backends.cudnn.allow_tf32 = options.precision == "tf32"
    torch.backends.cudnn.benchmark = True
    dtype = DTYPES[options.precision]
    network = networks.create(options.network)
    model = network.module.to(dtype=dtype).cuda()
    model.to(memory_format=torch.channels_last)
    inputs = [on_device(*item, dtype) for item in network.inputs(options.batch).items()]

    model(*inputs)  # cuDNN's trials take workspace that should not count as the model's memory.
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    eager, outputs = capture(model, inputs)
    graphs = {"eager_ms": eager}
    got = networks.as_arrays(outputs)
    result: dict[str, Any] = {
        "gpu": torch.cuda.get_device_name(),
        "pytorch": str(torch.__version__),
        "pytorch_memory_mb": torch.cuda.max_memory_allocated() / 2**20,
    }
    result["flops"] = count_flops(model, inputs)
    if not options.no_compile:
        try:
            compiled = torch.compile(model, dynamic=False)
            graphs["compiled_ms"], outputs = capture(compiled, inputs)
        except Exception as error:  # The eager figure is still worth having.
            result["failure"] = f"torch.compile: {str(error)[:1500]}"

    print("ready", file=replies, flush=True)
    if not sys.stdin.readline():
        return
    result |= {key: median_ms(graph, options.iterations) for key, graph in graphs.items()}
    result["peak_flops"] = peak_flops()
    result["pytorch_error"] = relative_error(got, load_arrays(options.answers, "output"))
    print(json.dumps(result), file=replies, flush=True)


if __name__ == "__main__":
    main()
