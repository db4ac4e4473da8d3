"""Breaks a valid model in one place, and expects that place, and no other, to be named."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support.models import write_model
from tests.support.program import run_json


class Network:
    """A random stack of image layers, then of token layers. Each node is named as its output is."""

    def __init__(self, chance):
        self.nodes, self.weights = [], {}
        x, channels, side = "x", 3, 12
        for _ in range(chance.randint(2, 4)):
            width = chance.choice([4, 6, 10])
            x = self.add("Conv", x, self.weight(width, channels, 3, 3), self.weight(width), pads=[1, 1, 1, 1])
            x = self.add("BatchNormalization", x, *(self.weight(width) for _ in range(4)))
            x = self.add("Mul", self.add(chance.choice(["Relu", "Tanh"]), x), self.weight(width, 1, 1))
            if side > 3 and chance.random() < 0.5:
                x, side = self.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), side // 2
            x, channels = self.add("Concat", x, self.add("Neg", x), axis=1), 2 * width
        x = self.add("Reshape", x, self.stored(np.array([2, channels, side * side])))
        x = self.add("Transpose", x, perm=[0, 2, 1])
        for _ in range(chance.randint(1, 3)):
            width = chance.choice([5, 7, 11])
            x = self.add("Add", self.add("MatMul", x, self.weight(channels, width)), self.weight(width))
            x, channels = self.add("LayerNormalization", x, self.weight(width), self.weight(width)), width
            x = self.add("Softmax", x, axis=-1)
        x = self.add("Gather", x, self.stored(np.array(side)), axis=1)
        self.output = self.add("Gemm", x, self.weight(9, channels), self.weight(9), transB=1)

    def add(self, op_type, *inputs, **attributes):
        name = f"{op_type.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def stored(self, values):
        name = f"stored_{len(self.weights)}"
        self.weights[name] = values
        return name

    def weight(self, *shape):
        return self.stored(np.ones(shape, np.float32))

    def pick(self, chance, *op_types):
        return chance.choice([node for node in self.nodes if node.op_type in op_types])

    def save(self, path):
        graph = helper.make_graph(
            self.nodes,
            "broken",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 3, 12, 12])],
            [helper.make_tensor_value_info(self.output, TensorProto.FLOAT, None)],
            [numpy_helper.from_array(values, name) for name, values in self.weights.items()],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
        return path


# Each gives the node that must be blamed, and a name that must be among the origins.


def resize_weight(network, chance):
    node = network.pick(chance, "Conv", "BatchNormalization", "Mul", "MatMul", "Add", "LayerNormalization", "Gemm")
    name = chance.choice(node.input[1:])
    shape = list(network.weights[name].shape)
    shape[1 if node.op_type in ("Conv", "Gemm") and len(shape) > 1 else 0] += 13
    network.weights[name] = np.ones(shape, np.float32)
    return node, name


def retype_weight(network, chance):
    node = network.pick(chance, "Conv", "Mul", "MatMul", "Add", "Gemm")
    name = chance.choice(node.input[1:])
    network.weights[name] = network.weights[name].astype(chance.choice([np.float16, np.float64, np.int64]))
    return node, name


def misspell_input(network, chance):
    node = chance.choice(network.nodes[1:])
    node.input[0] += "q"
    return node, node.input[0][:-1]


def spoil_attribute(network, chance):
    node = network.pick(chance, "Concat", "Softmax", "Gather", "Transpose", "Conv")
    attribute = node.attribute[0]
    if chance.random() < 0.5:
        attribute.name += "s"
    elif attribute.ints:
        attribute.ints.append(1)
    else:
        attribute.i = 7
    return node, None


def spoil_constant(network, chance):
    node = network.pick(chance, "Reshape", "Gather")
    network.weights[node.input[1]] = np.asarray(network.weights[node.input[1]] + 200)
    return node, node.input[1]


def drop_operand(network, chance):
    node = network.pick(chance, "Mul", "MatMul", "Add", "Gather", "Reshape", "BatchNormalization")
    del node.input[-1]
    return node, None


@pytest.mark.parametrize(
    "breakage", [resize_weight, retype_weight, misspell_input, spoil_attribute, spoil_constant, drop_operand]
)
def test_the_broken_place_is_named(breakage, tmp_path):
    for seed in range(20):
        chance = random.Random(seed)
        network = Network(chance)
        node, origin = breakage(network, chance)
        errors = run_json("check", network.save(tmp_path / "model.onnx"), status=1)["diagnostics"]
        assert [error["node"] for error in errors] == [node.name], seed
        assert origin is None or origin in errors[0]["origins"], seed
        assert errors[0]["help"], seed


def test_the_unbroken_networks_are_clean(tmp_path):
    for seed in range(20):
        path = Network(random.Random(seed)).save(tmp_path / "model.onnx")
        assert run_json("check", path)["diagnostics"] == [], seed


@pytest.mark.parametrize(
    "node",
    [
        "y = Loop(trips, , h) <body = b (int64 i, bool c, v) => (bool c, o) { [inner] o = MatMul(v, w) }>",
        "y = Loop(trips, , x) <body = b (int64 i, bool c, v) => (bool c, o) { [inner] o = MatMul(h, w) }>",
        "y = Scan(h) <num_scan_inputs = 1, body = b (v) => (o) { [inner] o = MatMul(v, w) }>",
    ],
    ids=["carried", "captured", "scanned"],
)
def test_a_size_in_a_body_is_traced_to_the_outer_graph(node, tmp_path):
    graph = f"g (float[8,4] x, int64 trips) => (y) {{ [widen] p = MatMul(x, wide) h = Relu(p) {node} }}"
    weights = {"wide": np.ones((4, 6), np.float32), "w": np.ones((5, 5), np.float32)}
    (error,) = run_json("check", write_model(tmp_path / "model.onnx", graph, **weights), status=1)["diagnostics"]
    assert error["node"] == "inner"
    assert "this 6 comes from axis 1 of the weight `wide`, through `widen` (MatMul)" in error["notes"]
