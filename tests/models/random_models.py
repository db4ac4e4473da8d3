"""Seeded random ONNX models with a dynamic batch. Every function in them is continuous, so answers can be compared."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

BATCH = None


class Generator:
    """Each step reads one value, whose first axis is the batch, and gives a new one as (name, shape)."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights = [], []
        self.shape = [BATCH, *(self.pick([1, 2, 3, 4, 6, 8, 16]) for _ in range(self.pick([1, 2, 3, 3])))]
        self.values = [("x", self.shape)]

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def node(self, kind, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    def axis(self, shape):
        return self.pick(range(1, len(shape)))

    def activate(self, x, shape):
        kinds = ["Relu", "Tanh", "Sigmoid", "Erf", "Abs", "Neg", "HardSwish", "Elu", "LeakyRelu", "Softplus", "Mish"]
        return self.node(self.pick(kinds), x), shape

    def combine(self, x, shape):
        partners = [name for name, other in self.values if other == shape]
        weights = self.normal(*(self.pick([1, size]) for size in shape[self.pick(range(1, len(shape) + 1)) :]))
        operands = [x, self.pick([*partners, weights])][:: self.pick([1, -1])]
        return self.node(self.pick(["Add", "Add", "Sub", "Mul", "Min", "Max"]), *operands), shape

    def multiply(self, x, shape):
        width = self.pick([1, 4, 5, 16])
        return self.node("MatMul", x, self.normal(shape[-1], width, scale=shape[-1] ** -0.5)), [*shape[:-1], width]

    def attend(self, x, shape):
        if len(shape) < 3:
            return self.multiply(x, shape)
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        scores = self.node("MatMul", self.node("Tanh", x), self.node("Transpose", x, perm=order))
        return self.node("MatMul", self.node("Softmax", self.node("Div", scores, np.float32(shape[-1]))), x), shape

    def slide(self, x, shape):
        if not 3 <= len(shape) <= 4:
            return self.activate(x, shape)
        taps = [self.pick(range(1, min(size, 3) + 1)) for size in shape[2:]]
        strides = [self.pick([1, 1, 2]) for _ in taps]
        pads = [self.pick(range(size)) for size in taps * 2]
        margins = [before + after - size for before, after, size in zip(pads, pads[len(taps) :], taps, strict=False)]
        sizes = [
            (size + margin) // stride + 1 for size, margin, stride in zip(shape[2:], margins, strides, strict=True)
        ]
        window = {"kernel_shape": taps, "strides": strides, "pads": pads}
        kind = self.pick(["Conv", "Conv", "MaxPool", "AveragePool"])
        if kind != "Conv":
            return self.node(kind, x, **window), [*shape[:2], *sizes]
        groups = self.pick([1, shape[1]])
        filters = groups * self.pick([1, 2, 8] if groups == 1 else [1, 2])
        weights = self.normal(filters, shape[1] // groups, *taps, scale=(shape[1] // groups * np.prod(taps)) ** -0.5)
        return self.node("Conv", x, weights, self.normal(filters), group=groups, **window), [BATCH, filters, *sizes]

    def normalise(self, x, shape):
        kind = self.pick(["Softmax", "LayerNormalization", "BatchNormalization"])
        if kind == "Softmax":
            return self.node(kind, x, axis=self.axis(shape)), shape
        if kind == "LayerNormalization":
            return self.node(kind, x, self.normal(shape[-1]), self.normal(shape[-1]), epsilon=0.1), shape
        *parameters, variance = (self.normal(shape[1]) for _ in range(4))
        return self.node(kind, x, *parameters, 1 + variance**2), shape

    def reduce(self, x, shape):
        axis = self.axis(shape)
        result = self.node(self.pick(["ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"]), x, [axis])
        return (self.node("Sub", x, result), shape) if self.pick([0, 1]) else (result, self.resized(shape, axis, 1))

    def transpose(self, x, shape):
        order = [0, *(1 + self.random.permutation(len(shape) - 1)).tolist()]
        return self.node("Transpose", x, perm=order), [shape[axis] for axis in order]

    def reshape(self, x, shape):
        count, sizes = int(np.prod(shape[1:])), []
        for _ in range(self.pick([0, 1, 2])):
            sizes.append(self.pick([size for size in range(1, count + 1) if count % size == 0]))
            count //= sizes[-1]
        target = self.node("Concat", self.node("Shape", x, end=1), [*sizes, self.pick([-1, count])], axis=0)
        return self.node("Reshape", x, target), [BATCH, *sizes, count]

    def rearrange(self, x, shape):
        axis = self.axis(shape)
        size, start = shape[axis], self.pick(range(shape[axis]))
        kind = self.pick(["Slice", "Concat", "Gather", "Pad"])
        if kind == "Slice":
            step = self.pick([1, 1, 2, -1])
            result, size = self.node(kind, x, [start], [step * 2**31], [axis], [step]), len(range(size)[start::step])
        elif kind == "Concat":
            other = self.pick([name for name, its_shape in self.values if its_shape == shape])
            result, size = self.node(kind, x, other, axis=axis), 2 * size
        elif kind == "Gather":
            result, size = self.node(kind, x, self.random.integers(-size, size, 3), axis=axis), 3
        else:
            mode = self.pick(["constant", "edge"])
            result, size = self.node(kind, x, [1, 2], "", [axis], mode=mode), size + 3
        return result, self.resized(shape, axis, size)

    @staticmethod
    def resized(shape, axis, size):
        return [*shape[:axis], size, *shape[axis + 1 :]]


def random_model(seed):
    """The model, and the shape of its input without the batch."""
    made = Generator(seed)
    steps = [made.activate, made.combine, made.combine, made.multiply, made.attend, made.slide, made.slide]
    steps += [made.normalise, made.reduce, made.transpose, made.reshape, made.rearrange]
    for _ in range(2 + seed % 15):
        name, shape = made.pick([made.values[-1]] * 3 + [made.pick(made.values)])
        made.values.append(made.pick(steps if np.prod(shape[1:]) < 2000 else [made.reduce])(name, shape))
    outputs = dict.fromkeys([made.values[-1][0], made.pick(made.values[1:])[0]])
    graph = helper.make_graph(
        made.nodes,
        "random",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", *made.shape[1:]])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        made.weights,
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), made.shape[1:]
