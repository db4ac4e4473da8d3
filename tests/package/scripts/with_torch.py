"""Usage: with_torch.py cpu|cuda    PyTorch's tensors go in and come out, on that device."""

import importlib.util
import sys

import onnx.parser
import torch

import cutaway

device = sys.argv[1]


def build(graph):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> {graph}')
    return cutaway.build(model, device=device)


engine = build("g (float[n,64] a, float[64,64] b) => (float[n,64] y) { p = MatMul(a, b) y = Relu(p) }")
torch.manual_seed(0)
a, b = torch.randn(256, 64, device=device, requires_grad=True), torch.randn(64, 64, device=device)


def check(y, a, b):
    assert isinstance(y, torch.Tensor) and y.device == b.device
    torch.testing.assert_close(y, (a.double() @ b.double()).relu().float(), rtol=1e-4, atol=1e-4)


kept = engine.run([a, b])["y"]
check(engine.run([a[::2], b.T])["y"], a[::2], b.T)
check(engine.run([a.flatten()[1:65].view(1, 64), b])["y"], a.flatten()[1:65].view(1, 64), b)  # Not aligned.
check(engine.run([a.detach().cpu().numpy(), b])["y"], a, b)
check(kept, a, b)
buffer = torch.empty(256, 64, device=device)
for left in (a, -a.detach()):
    assert engine.run([left, b], {"y": buffer})["y"] is buffer
    check(buffer, left, b)
    check(engine.run([left, b])["y"], left, b)

# Nothing is copied: the kernels use the caller's own addresses.
context, addresses = engine.create_context(), {}
context.watch("a", "y")
context.set_debug_listener(lambda tensor: addresses.update({tensor.name: tensor.address}))
assert context.run([a, b])["y"].data_ptr() == addresses["y"]
assert addresses["a"] == a.data_ptr()

halves = torch.tensor([1.5, -2], dtype=torch.bfloat16, device=device)
assert build("g (bfloat16[2] x) => (bfloat16[2] y) { y = Neg(x) }").run(halves)["y"].equal(-halves)

if device == "cuda":
    # The input is written, and the output read, by work that is still queued behind a long kernel.
    stream = torch.cuda.Stream()
    for step in range(5):
        with torch.cuda.stream(stream):
            late = torch.zeros_like(a)
            torch.cuda._sleep(400_000_000)
            late += a.detach() + step
            copy = engine.run([late, b])["y"].clone()
            assert step < 4 or not stream.query(), "the run waited for the stream"
        stream.synchronize()
        check(copy, a + step, b)

    # A transposed input is copied on the stream that was named, which is not the current one.
    with torch.cuda.stream(stream):
        late = torch.zeros_like(b)
        torch.cuda._sleep(400_000_000)
        late += b
    y = engine.run([a, late.T], stream=stream)["y"]
    stream.synchronize()
    check(y, a, b.T)

    if importlib.util.find_spec("cupy"):
        import cupy

        with cupy.cuda.Stream(non_blocking=True):
            y = engine.run([cupy.asarray(tensor.detach().cpu().numpy()) for tensor in (a, b)])["y"]
            check(torch.from_numpy(y.get()).cuda(), a, b)
        print("CuPy's too")
print(f"PyTorch's tensors work on {engine.device}")
