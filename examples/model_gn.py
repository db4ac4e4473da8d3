"""Writes model_gn, a small image classifier with group norms: python model_gn.py OUT.onnx

Four stages of 3x3 convolution, group norm and ReLU, then a pool and a linear layer. The nodes
have the names and the form that PyTorch's TorchScript exporter gives them, in which a group norm
is an InstanceNormalization between two reshapes. The weights are random, from a fixed seed.
"""

import argparse
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

CHANNELS = (3, 64, 128, 256, 512)
GROUPS = 8
CLASSES = 10
IMAGE_SIZE = 32


class Builder:
    """Collects nodes and weights, and names nodes as `/scope/Op`, `/scope/Op_1` and so on."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self._random = np.random.default_rng(0)
        self._times_named: Counter[str] = Counter()

    def node(self, scope: str, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        stem = f"{scope}/{op}"
        name = f"{stem}_{self._times_named[stem]}" if self._times_named[stem] else stem
        self._times_named[stem] += 1
        output = output or f"{name}_output_0"
        self.nodes.append(helper.make_node(op, inputs, [output], name=name, **attributes))
        return output

    def constant(self, scope: str, value: NDArray[Any]) -> str:
        return self.node(scope, "Constant", value=numpy_helper.from_array(value))

    def weight(self, name: str, *shape: int, mean: float = 0.0, deviation: float = 0.1) -> str:
        values = self._random.normal(mean, deviation, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, name))
        return name


def convolution(net: Builder, module: str, x: str, inputs: int, outputs: int) -> str:
    return net.node(
        f"/cnn/{module}",
        "Conv",
        x,
        net.weight(f"{module}.weight", outputs, inputs, 3, 3, deviation=(9 * inputs) ** -0.5),
        net.weight(f"{module}.bias", outputs),
        dilations=[1, 1],
        group=1,
        kernel_shape=[3, 3],
        pads=[1, 1, 1, 1],
        strides=[2, 2],
    )


def group_norm(net: Builder, module: str, x: str, channels: int) -> str:
    scope = f"/cnn/{module}"
    grouped_shape = net.constant(scope, np.array([0, GROUPS, -1], np.int64))
    grouped = net.node(scope, "Reshape", x, grouped_shape)
    ones = net.constant(scope, np.ones(GROUPS, np.float32))
    zeros = net.constant(scope, np.zeros(GROUPS, np.float32))
    normalised = net.node(scope, "InstanceNormalization", grouped, ones, zeros, epsilon=1e-5)
    restored = net.node(scope, "Reshape", normalised, net.node(scope, "Shape", x))
    scale = net.weight(f"{module}.weight", channels, 1, 1, mean=1.0)
    bias = net.weight(f"{module}.bias", channels, 1, 1)
    return net.node(scope, "Add", net.node(scope, "Mul", restored, scale), bias)


def flatten(net: Builder, x: str) -> str:
    """`x.view(x.shape[0], -1)`."""
    shape = net.node("", "Shape", x)
    batch = net.node("", "Gather", shape, net.constant("", np.array(0, np.int64)), axis=0)
    rows = net.node("", "Unsqueeze", batch, net.constant("", np.array([0], np.int64)))
    flat_shape = net.node("", "Concat", rows, net.constant("", np.array([-1], np.int64)), axis=0)
    return net.node("", "Reshape", x, flat_shape)


def model_gn() -> onnx.ModelProto:
    net = Builder()
    x = "input"
    for stage, (inputs, outputs) in enumerate(pairwise(CHANNELS)):
        x = convolution(net, f"cnn.{3 * stage}", x, inputs, outputs)
        x = group_norm(net, f"cnn.{3 * stage + 1}", x, outputs)
        x = net.node(f"/cnn/cnn.{3 * stage + 2}", "Relu", x)
    x = flatten(net, net.node("/pool", "GlobalAveragePool", x))
    weight = net.weight("linear.weight", CLASSES, CHANNELS[-1], deviation=CHANNELS[-1] ** -0.5)
    bias = net.weight("linear.bias", CLASSES)
    net.node("/linear", "Gemm", x, weight, bias, output="output", alpha=1.0, beta=1.0, transB=1)

    image: list[str | int] = ["batch_size", CHANNELS[0], IMAGE_SIZE, IMAGE_SIZE]
    graph = helper.make_graph(
        net.nodes,
        "model_gn",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, image)],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, ["batch_size", CLASSES])],
        net.weights,
    )
    return helper.make_model(graph, producer_name="cutaway", ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the example network model_gn.")
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    output: Path = parser.parse_args().output
    model = model_gn()
    onnx.checker.check_model(model, full_check=True)
    output.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, output)


if __name__ == "__main__":
    main()
