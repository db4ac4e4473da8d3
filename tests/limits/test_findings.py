"""What fuzzing has found, each in its plainest form, with its neighbours."""

import numpy as np
import onnx
import pytest

from tests.support.caps import QUICK, capped, refusal
from tests.support.models import parse_model, write_model


def test_a_single_number_whose_own_shape_is_open():
    model = write_model("m.onnx", "g (float[5] x, int64[n] k) => (y, i) { y, i = TopK(x, k) }")
    np.save("input_0.npy", np.array([1, 5, 2, 4, 3], np.float32))
    np.save("input_1.npy", np.array([2]))
    assert capped("run", model, "--inputs", ".", *QUICK)["outputs"][0]["values"] == [5, 4]


REFUSED = {
    "filters with no axes": (
        "g (uint8[1,1,3,3] x, uint8 w, uint8[2] zeros) => (y) { y = ConvInteger(x, w, , zeros) }",
        "shape-mismatch",
    ),
    "a shape of very many sizes": ("g (float[2] x, int64[4000000000] s) => (y) { y = Reshape(x, s) }", "too-large"),
    "very many slices": ("g (float[2] x, int64[2000000000] s) => (y) { y = Slice(x, s, s) }", "too-large"),
    "rotary tables with one axis": (
        "g (float[1,2,8] q, int32[1] last, int32 total, float[2] angles) => (y) { y = com.microsoft.GroupQueryAttention"
        " <num_heads = 2, kv_num_heads = 2, do_rotary = 1> (q, q, q, , , last, total, angles, angles) }",
        "shape-mismatch",
    ),
    "more heads than can be counted": (
        "g (float[1,2,8] q, int32[1] last, int32 total) => (y) { y = com.microsoft.GroupQueryAttention"
        " <num_heads = 6, kv_num_heads = 9223372036854775807> (q, , , , , last, total) }",
        "too-large",
    ),
    "a column far away": (
        'g (int64[2] x) => (y) { y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 1,'
        " max_skip_count = 0, pool_int64s = [1], ngram_counts = [0], ngram_indexes = [4000000000]> (x) }",
        "invalid-attribute",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_it_is_refused(case):
    graph, code = REFUSED[case]
    model = parse_model(graph)
    model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, "m.onnx")
    assert refusal("check", "m.onnx").startswith(code)
