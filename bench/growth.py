"""Measures how the time and memory of each command grow when a model is ten times as large."""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import harness
from harness import Row

ENGINE = ["--device", "cpu", "--threads", "1", "--tune", "0", "--no-cache"]
COMMANDS = {
    "check": ["check", "model.onnx"],
    "build": ["build", "model.onnx", "-o", "model.engine", *ENGINE],
    "inspect": ["inspect", "model.engine", "--json"],
    "debug": ["debug", "model.onnx", *ENGINE],
    "view": ["view", "model.onnx", "--export", "page.html"],
}
WIDTH = 32
MATRIX = 2400  # Ten of this side take 220 MiB.

# A child's peak memory starts at its parent's, so a small process has to start it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], cwd=sys.argv[1], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Network:
    def __init__(self, folder: Path, width: int = WIDTH) -> None:
        self.folder, self.width = folder, width
        self.graph = helper.make_graph([], "growth", [self.declared("x")], [])
        self.random = np.random.default_rng(0)

    def declared(self, name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, self.width])

    def add(self, op_type: str, *inputs: str, domain: str = "") -> str:
        name = f"t{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op_type, inputs, [name], f"/block{name[:-1]}/{name}", domain=domain))
        return name

    def weight(self, *shape: int) -> str:
        name = f"w{len(self.graph.initializer)}"
        values = (self.random.random(shape, np.float32) - 0.5) * np.float32(math.sqrt(12 / shape[0]))
        tensor = numpy_helper.from_array(values, name)
        if values.nbytes > 1 << 20:
            with (self.folder / "weights.bin").open("ab") as file:
                onnx.external_data_helper.set_external_data(tensor, "weights.bin", file.tell(), values.nbytes)
                file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
        self.graph.initializer.append(tensor)
        return name

    def dense(self, x: str) -> str:
        product = self.add("MatMul", x, self.weight(self.width, self.width))
        return self.add("Tanh", self.add("Add", product, self.weight(self.width)))

    def save(self, outputs: Sequence[str]) -> None:
        self.graph.output.extend(map(self.declared, outputs))
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("acme", 1)]
        onnx.save(helper.make_model(self.graph, opset_imports=opsets), self.folder / "model.onnx")


def deep(folder: Path, nodes: int) -> None:
    net, x = Network(folder), "x"
    for _ in range(nodes // 5):
        x = net.add("LayerNormalization", net.add("Add", x, net.dense(x)), net.weight(WIDTH))
    net.save([x])


def wide(folder: Path, nodes: int) -> None:
    net = Network(folder)
    net.save([net.dense("x") for _ in range(nodes // 3)])


def chain(folder: Path, nodes: int) -> None:
    net, x = Network(folder), "x"
    for _ in range(nodes // 4):
        x = net.add("Softmax", net.add("Add", net.add("Neg", net.add("Relu", x)), "x"))
    net.save([x])


def branching(folder: Path, nodes: int) -> None:
    net, x = Network(folder), "x"
    threshold = net.weight(1)
    for _ in range(nodes // 5):
        chosen = net.add("If", net.add("Greater", net.add("ReduceSum", x), threshold))
        for side, op_type in (("then", "Sin"), ("else", "Cos")):
            name = f"{chosen}_{side}"
            body = helper.make_graph([helper.make_node(op_type, [x], [name])], name, [], [net.declared(name)])
            net.graph.node[-1].attribute.append(helper.make_attribute(f"{side}_branch", body))
        x = chosen
    net.save([x])


def custom(folder: Path, nodes: int) -> None:
    net, x = Network(folder), "x"
    for _ in range(nodes):
        x = net.add("Custom", x, domain="acme")
        net.graph.value_info.append(net.declared(x))
    net.save([x])


def heavy(folder: Path, mebibytes: int) -> None:
    net, x = Network(folder, MATRIX), "x"
    for _ in range(round(mebibytes * 2**20 / (4 * MATRIX**2))):
        x = net.dense(x)
    net.save([x])


# The usual size of each, and its unit.
MODELS: dict[str, tuple[Callable[[Path, int], None], int, str]] = {
    "deep": (deep, 1000, "nodes"),
    "wide": (wide, 1000, "nodes"),
    "chain": (chain, 10_000, "nodes"),
    "branching": (branching, 1000, "nodes"),
    "custom": (custom, 10_000, "nodes"),
    "heavy": (heavy, 220, "MiB"),
}


def measured(program: Path, name: str, size: int, commands: Sequence[str]) -> Row:
    write, _, unit = MODELS[name]
    row: Row = {"model": name, "size": f"{size:,} {unit}", "verdict": "ok"}
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), size)
        for command in commands:
            if name == "custom" and command not in ("check", "view"):  # Nothing can run its operator.
                continue
            said = harness.run([sys.executable, "-S", "-c", MEASURE, folder, program, *COMMANDS[command]], 3600)
            seconds, kibibytes = map(float, said.split())
            row[command] = f"{seconds:.2f} s, {kibibytes / 1024:,.0f} MiB"
            harness.log(f"{name}, {row['size']}, {command}: {row[command]}")
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cutaway", type=Path, default=harness.HERE.parent / "build/bin/cutaway")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS), help="inspect needs build")
    parser.add_argument("--out", type=Path, help="folder for results.md and results.json")
    options = parser.parse_args()
    program = options.cutaway.resolve()
    rows = [
        measured(program, name, MODELS[name][1] * factor, options.commands)
        for name in options.models
        for factor in (1, 10)
    ]
    columns = [(name, name, "") for name in ("model", "size", *COMMANDS)]
    return harness.finish(options.out, rows, harness.table(rows, columns))


if __name__ == "__main__":
    sys.exit(main())
