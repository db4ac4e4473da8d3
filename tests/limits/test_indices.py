"""Each operator that takes indices at run time, with one out of range."""

import numpy as np
import pytest

from tests.support.models import normal, write_model
from tests.support.program import has_gpu, run_json

# The shape of `i`, and the node. `x` is f32[2,3].
NODES = {
    "Gather": ([2], "y = Gather <axis = 1> (x, i)"),
    "GatherElements": ([2, 3], "y = GatherElements <axis = 1> (x, i)"),
    "GatherND": ([2, 2], "y = GatherND(x, i)"),
    "ScatterElements": ([2, 3], "y = ScatterElements <axis = 1> (x, i, x)"),
    "ScatterND": ([2, 3, 2], "y = ScatterND(x, i, x)"),
    "NegativeLogLikelihoodLoss": ([2], "y = NegativeLogLikelihoodLoss(x, i)"),
    "ReverseSequence": ([3], "y = ReverseSequence(x, i)"),
    "SequenceAt": ([], "t = Neg(x) s = SequenceConstruct(x, t) y = SequenceAt(s, i)"),
    "an empty table": ([2], "e = Slice(x, zero, zero) y = Gather(e, i)"),
}


@pytest.mark.parametrize("device", ["cpu", "reference", "cuda"])
@pytest.mark.parametrize("case", NODES)
def test_the_run_fails(case, device):
    if device == "cuda" and not has_gpu():
        pytest.skip("no GPU")
    shape, node = NODES[case]
    declared = str(shape) if shape else ""
    write_model("m.onnx", f"g (float[2,3] x, int64{declared} i) => (y) {{ {node} }}", zero=np.array([0]))
    np.save("input_0.npy", normal(2, 3))
    for index in (7, 1 << 32, 2**63 - 1):
        indices = np.zeros(shape, np.int64)
        indices.flat[-1] = index
        np.save("input_1.npy", indices)
        report = run_json("run", "m.onnx", "--inputs", ".", "--device", device, "--tune", 0, status=1)
        assert report["diagnostics"][-1]["code"] == "index-out-of-range"
