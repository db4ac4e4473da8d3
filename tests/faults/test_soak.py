"""An engine that is left running holds no more in the end than it did early on."""

import contextlib
import ctypes
import gc
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import cutaway
from tests.support.models import normal, write_model

LIBC = ctypes.CDLL(None)
pytestmark = pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="counting the heap needs glibc 2.33")

GRAPH = """g (float[n,4,6,6] x, int64[1] pick) => (float[n,1] y) {
    a = Conv(x, k)  b = Relu(a)  c = Flatten(b)  d = MatMul(c, w)  e = Softmax(d)  y = Gather<axis=1>(e, pick) }"""


class Heap(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (
        ("first", ctypes.c_size_t * 4),
        ("hblkhd", ctypes.c_size_t),
        ("unused", ctypes.c_size_t * 2),
        ("uordblks", ctypes.c_size_t),
        ("last", ctypes.c_size_t * 2),
    )


def holdings():
    gc.collect()
    LIBC.mallinfo2.restype = Heap
    heap = LIBC.mallinfo2()
    return {
        "heap bytes": heap.uordblks + heap.hblkhd,
        "Python objects": sys.getallocatedblocks(),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "threads": len(os.listdir("/proc/self/task")),
        "mappings": Path("/proc/self/maps").read_text().count("\n"),
    }


def assert_no_growth(work, count, warm_up, heap_bytes):
    """Allocators keep a little, so each count has an allowance: in the long runs, less than one leak a call."""
    for index in range(warm_up):
        work(index)
    before = holdings()
    for index in range(warm_up, warm_up + count):
        work(index)
    growth = {name: held - before[name] for name, held in holdings().items()}
    print(growth)
    allowed = {"heap bytes": heap_bytes, "Python objects": 150, "descriptors": 0, "threads": 1, "mappings": 20}
    assert {name: grown for name, grown in growth.items() if grown > allowed[name]} == {}


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "m.onnx", GRAPH, k=normal(8, 4, 3, 3), w=normal(128, 10))


def inputs_of(rows, pick=0):
    return {"x": np.ones((rows, 4, 6, 6), np.float32), "pick": np.array([pick])}


@pytest.mark.parametrize("runs", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_runs(model, runs):
    engine = cutaway.build(model, tuning_seconds=0, threads=2)
    context = engine.create_context()
    batches = [inputs_of(rows) for rows in (1, 1, 1, 2, 3)]

    def work(index):
        (engine if index % 3 else context).run(batches[index % 5])

    assert_no_growth(work, runs, warm_up=1000, heap_bytes=100_000)


@pytest.mark.parametrize("rounds", [200, pytest.param(5_000, marks=pytest.mark.slow)])
def test_new_sizes_new_contexts_listeners_and_errors(model, rounds):
    engine = cutaway.build(model, tuning_seconds=0, threads=2)

    def work(index):
        engine.run(inputs_of(1 + index % 100))  # More sizes than plans are kept.
        context = engine.create_context()
        context.watch("a")
        context.set_debug_listener(lambda tensor: None)
        context.run(inputs_of(1))
        for wrong in (inputs_of(1, pick=10 + index), {"z": batch}):
            with contextlib.suppress(cutaway.InputError):
                engine.run(wrong)
                pytest.fail("it ran")

    batch = inputs_of(1)["x"]
    assert_no_growth(work, rounds, warm_up=200, heap_bytes=150_000)


@pytest.mark.parametrize("builds", [50, pytest.param(1_000, marks=pytest.mark.slow)])
def test_builds_and_unloads(model, builds, tmp_path):
    def work(index):
        engine = cutaway.build(model, tuning_seconds=0.01 * (index % 2), use_cache=index % 4 == 1, threads=2)
        engine.save(tmp_path / "m.engine")
        cutaway.load(tmp_path / "m.engine").run(inputs_of(2))
        with contextlib.suppress(cutaway.InputError):
            cutaway.build(model, shapes={"x": (1, 5, 6, 6)})

    assert_no_growth(work, builds, warm_up=20, heap_bytes=100_000)
