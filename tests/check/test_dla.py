"""The first three tests hold the results that NVIDIA's jetson_dla_tutorial publishes for an Orin."""

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.support.models import normal, write_model
from tests.support.program import run, run_json

BATCH = ["--shapes", "input:32x3x32x32"]


def dla(path, *words, chip="orin"):
    return run_json("check", path, "--dla", chip, *words)["dla"]


def without_norms(model_gn, path, *, average_pool):
    """The tutorial's model_bn, whose batch norms the exporter folds into the convolutions."""
    model = onnx.load(model_gn)
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Relu":
            node.input[0] = nodes[-1].output[0]
        if node.op_type == "GlobalAveragePool" and average_pool:
            node.op_type = "AveragePool"
            node.attribute.append(helper.make_attribute("kernel_shape", [2, 2]))
        if node.op_type in ("Conv", "Relu") or not node.name.startswith("/cnn/"):
            nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    onnx.save(model, path)
    return path


def test_model_gn_has_five_subgraphs(model_gn):
    verdict = dla(model_gn, *BATCH)
    middle = [[f"/cnn/cnn.{relu}/Relu", f"/cnn/cnn.{relu + 1}/Conv"] for relu in (2, 5, 8)]
    assert verdict["subgraphs"] == [["/cnn/cnn.0/Conv"], *middle, ["/cnn/cnn.11/Relu"]]
    assert verdict["transfers"][1] == {"bytes_in": 32 * 64 * 16 * 16 * 2, "bytes_out": 32 * 128 * 8 * 8 * 2}
    assert "BatchNormalization" in verdict["changes"][0]["remedies"][0]
    assert len(dla(model_gn)["subgraphs"]) == 5


def test_model_bn_has_two(model_gn, tmp_path):
    verdict = dla(without_norms(model_gn, tmp_path / "m.onnx", average_pool=False), *BATCH)
    assert [len(nodes) for nodes in verdict["subgraphs"]] == [8, 2]
    assert [each["node"] for each in verdict["fallback"]] == ["/pool/GlobalAveragePool"]
    assert verdict["changes"][0]["remedies"] == ["replace it with AveragePool with a kernel of 2x2"]


def test_an_average_pool_makes_it_one(model_gn, tmp_path):
    verdict = dla(without_norms(model_gn, tmp_path / "m.onnx", average_pool=True), *BATCH)
    assert (len(verdict["subgraphs"]), verdict["fallback"], verdict["crossing_bytes"]) == (1, [], 0)


def case(body, reason, x="1,4,16,16", chip="orin", **weights):
    return pytest.param(f"g (float[{x}] x) => (float[] y) {{ y = {body} }}", weights, chip, reason, id=f"{body} {x}")


@pytest.mark.parametrize(
    ("graph", "weights", "chip", "reason"),
    [
        case("Conv<strides=[8,8]>(x, w)", None, w=normal(2, 4, 3, 3)),
        case("Conv<strides=[9,1]>(x, w)", "the stride is 9", w=normal(2, 4, 3, 3)),
        case("Conv<pads=[1,1,1,1]>(x, w)", "not smaller than the kernel", w=normal(2, 4, 1, 1)),
        case("Conv(x, w)", "banks of the convolution buffer", x="1,512,8,512", w=normal(2, 512, 3, 3)),
        case("Conv(x, w)", "rank 4", x="1,4,16", w=normal(2, 4, 3)),
        case("ConvTranspose<pads=[1,1,1,1]>(x, w)", "the padding is 1", w=normal(4, 2, 4, 4)),
        case("MaxPool<kernel_shape=[9,9]>(x)", "the window is 9"),
        case("Relu(x)", "an axis is 9000", x="1,4,1,9000"),
        case("Relu(x)", "the batch is 5000", x="5000,4,1,1"),
        case("Relu(x)", "static shapes", x="1,4,h,w"),
        case("Concat<axis=1>(x, x)", None),
        case("Concat<axis=2>(x, x)", "only channels"),
        case("Softmax<axis=1>(x)", None),
        case("Softmax<axis=1>(x)", "only Orin", chip="xavier"),
        case("Clip(x, a, b)", None, a=np.array(0, "f"), b=np.array(6, "f")),
        case("Clip(x, a, b)", "from 0", a=np.array(-1, "f"), b=np.array(6, "f")),
        case("Resize(x, , s)", None, s=np.array([1, 1, 2, 2], "f")),
        case("Resize(x, , s)", "whole factors", s=np.array([1, 1, 1.5, 2], "f")),
        case("MatMul(x, x)", "constant weights"),
    ],
)
def test_the_limit_that_a_node_breaks(tmp_path, graph, weights, chip, reason):
    fallback = dla(write_model(tmp_path / "m.onnx", graph, **weights), chip=chip)["fallback"]
    assert [reason in each["reason"] for each in fallback] == ([True] if reason else [])


def test_a_path_over_the_gpu_splits_neighbours(tmp_path):
    graph = "g (float[1,4,2,2] x) => (float[] y) { a = Relu(x)\n b = Exp(a)\n y = Add(a, b) }"
    assert dla(write_model(tmp_path / "m.onnx", graph))["subgraphs"] == [["a"], ["y"]]


def test_a_core_takes_sixteen_subgraphs(tmp_path):
    body = "\n".join(f"r{i} = Relu(e{i})\n e{i + 1} = Exp(r{i})" for i in range(18))
    verdict = dla(write_model(tmp_path / "m.onnx", f"g (float[1,4,2,2] e0) => (float[] e18) {{ {body} }}"))
    assert len(verdict["subgraphs"]) == 16
    assert [each["node"] for each in verdict["fallback"] if "16 subgraphs" in each["reason"]] == ["r16", "r17"]


def test_a_release_without_dla_says_so(model_gn):
    assert "cannot use DLA" in run("check", model_gn, "--dla", "orin", "--target", "tensorrt:11", status=1).stdout
