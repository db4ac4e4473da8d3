"""No chain overflows the stack. A tenth of the length on a tenth of the usual stack shows that as well, and sooner."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support.caps import QUICK, capped

# The nodes that repeat, as operators and the operands after the chain's own value.
LINKS = {
    "pointwise": [("Sin",), ("Add", "x")],
    "affine": [("Mul", "half"), ("Add", "half")],
    "normalised": [("Softmax",), ("Neg",)],
    "moved": [("Transpose",), ("Reshape", "other"), ("Gather", "order"), ("Reshape", "shape")],
    "only moved": [("Transpose",), ("Reshape", "shape")],
    "cast": [("CastLike", "double"), ("CastLike", "half")],
    "identity": [("Identity",)],
}
WEIGHTS = {
    "half": np.array(0.5, np.float32),
    "double": np.array(0.5),
    "shape": np.array([10, 12]),
    "other": np.array([3, 40]),
    "order": np.array([2, 0, 1]),
    "square": np.ones((12, 12), np.float32),
    "table": np.ones((10, 12), np.float32),
}


def write(nodes, output):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [10, 12])]
    weights = [numpy_helper.from_array(values, name) for name, values in WEIGHTS.items()]
    graph = helper.make_graph(nodes, "chain", inputs, [helper.make_empty_tensor_value_info(output)], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")
    return "m.onnx"


def chain(links, length, start="x"):
    names = [start, *(f"t{i}" for i in range(length - 1)), "end"]
    steps = (links[i % len(links)] for i in range(length))
    return [helper.make_node(op, [names[i], *more], [names[i + 1]]) for i, (op, *more) in enumerate(steps)]


@pytest.fixture(params=[10_000, pytest.param(100_000, marks=pytest.mark.slow)])
def length(request):
    return request.param


def run_on_stack_for(length, model):
    return capped("run", model, *QUICK, stack=80 * length)["outputs"][0]


@pytest.mark.parametrize("kind", LINKS)
def test_a_chain_runs(kind, length):
    assert run_on_stack_for(length, write(chain(LINKS[kind], length), "end"))["shape"] == [10, 12]


def test_products_between_many_shuffles():
    """Each shuffle would double the index by which a product reads its operand, or stores its result."""
    shuffles = LINKS["only moved"] * 40
    links = [*shuffles, ("MatMul", "square"), *shuffles, ("Sin",)]
    assert run_on_stack_for(10_000, write(chain(links, len(links)), "end"))["shape"] == [10, 12]


def test_a_shape_at_the_end_of_a_chain_of_constants(length):
    nodes = chain([("Neg",)], length, "table")
    nodes.append(helper.make_node("ReduceSum", ["end"], ["sum"], keepdims=0))
    nodes.append(helper.make_node("Cast", ["sum"], ["count"], to=TensorProto.INT64))
    nodes.append(helper.make_node("Sub", ["count", "count"], ["axis"]))
    nodes.append(helper.make_node("CumSum", ["table", "axis"], ["y"]))
    assert run_on_stack_for(length, write(nodes, "y"))["max"] == 10


def test_a_node_with_very_many_operands(length):
    assert (
        run_on_stack_for(length, write([helper.make_node("Sum", ["half"] * length, ["y"])], "y"))["max"] == length / 2
    )


def test_many_branches_take_memory_in_proportion():
    """Each If ends a plan. If each plan held a list of all nodes, or all names of the zero, the cap would be passed."""
    nodes, x = [], "x"
    for i in range(5000):
        branches = {
            f"{side}_branch": helper.make_graph(
                [helper.make_node(op, [x], [f"{side}{i}"])],
                side,
                [],
                [helper.make_empty_tensor_value_info(f"{side}{i}")],
            )
            for side, op in (("then", "Neg"), ("else", "Abs"))
        }
        nodes += [
            helper.make_node("Constant", [], [f"zero{i}"], value_float=0.0),
            helper.make_node("ReduceSum", [x], [f"sum{i}"]),
            helper.make_node("Greater", [f"sum{i}", f"zero{i}"], [f"is_positive{i}"]),
            helper.make_node("If", [f"is_positive{i}"], [x := f"t{i}"], **branches),
        ]
    output = capped("run", write(nodes, x), *QUICK)["outputs"][0]
    assert output["min"] >= 0 or output["max"] <= 0


def test_as_many_faults_as_nodes(length):
    nodes = [helper.make_node("Relu", [f"missing{i}"], [f"t{i}"]) for i in range(length)]
    assert len(capped("check", write(nodes, "t0"), status=1)["diagnostics"]) == length
