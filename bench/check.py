"""Times `cutaway check` on large models, and compares what it finds in invalid ones with its peers."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

import harness
from harness import Row

SAMPLES = harness.HERE.parent / "tests/check/samples"
LONG_CHAIN = 100_000
RUNS = 5

# A child's peak memory starts at its parent's, so a small process has to start it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""

SPEED_COLUMNS = [
    ("model", "model", ""),
    ("file, MiB", "file", ".0f"),
    ("Cutaway, s", "seconds", ".2f"),
    ("processor time, s", "processor", ".2f"),
    ("peak memory, MiB", "memory", ".0f"),
    ("onnx.load and onnx.checker, processor time, s", "peer_processor", ".2f"),
]
FINDING_COLUMNS = [
    ("model", "model", ""),
    ("Cutaway", "cutaway", ""),
    ("onnx.checker", "checker", ""),
    ("ONNX Runtime", "runtime", ""),
]


def write_long_chain(path: Path) -> Path:
    kinds = ("Relu", "Neg", "Add", "Softmax")
    nodes = []
    for index in range(LONG_CHAIN):
        kind = kinds[index % len(kinds)]
        inputs = [f"t{index}", "t0"] if kind == "Add" else [f"t{index}"]
        nodes.append(helper.make_node(kind, inputs, [f"t{index + 1}"], f"node{index}"))
    inputs_info, outputs_info = (
        [helper.make_tensor_value_info(f"t{end}", TensorProto.FLOAT, ["n", 8])] for end in (0, LONG_CHAIN)
    )
    onnx.save(
        helper.make_model(
            helper.make_graph(nodes, "chain", inputs_info, outputs_info), opset_imports=[helper.make_opsetid("", 17)]
        ),
        path,
    )
    return path


def time_check(program: Path, model: Path) -> Row:
    said = harness.run([sys.executable, "-S", "-c", MEASURE, program, "check", model], 60)
    seconds, processor, kibibytes = map(float, said.split()[-3:])
    return {"seconds": seconds, "processor": processor, "memory": kibibytes / 1024}


def speed_row(name: str, program: Path, model: Path) -> Row:
    best = min((time_check(program, model) for _ in range(RUNS)), key=lambda row: row["seconds"])
    size = sum(file.stat().st_size for file in model.parent.glob(model.name + "*"))
    start = time.process_time()
    onnx.checker.check_model(onnx.load(model), full_check=True)
    return best | {"model": name, "file": size / 2**20, "peer_processor": time.process_time() - start}


def cutaway_finding(program: Path, model: Path, case: dict[str, Any]) -> str:
    shapes = ",".join(f"{name}:{'x'.join(map(str, sizes))}" for name, sizes in case.get("shapes", {}).items())
    command = [str(program), "check", str(model), "--json", *(["--shapes", shapes] if shapes else [])]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    errors = [each for each in report["diagnostics"] if each["severity"] == "error"]
    return described(json.dumps(errors), case) if errors else "missed"


def described(message: str, case: dict[str, Any]) -> str:
    """Every tool's message is judged alike: by whether it holds the names that the case lists."""
    named = sum(node in message for node in case["nodes"])
    parts = ["found" if named == len(case["nodes"]) else f"found, {named} of {len(case['nodes'])} nodes named"]
    if any(f'"{name}"' in message or f"'{name}'" in message or f" {name}" in message for name in case["origin"]):
        parts.append("origin named")
    return ", ".join(parts)


def checker_finding(model: Path, case: dict[str, Any]) -> str:
    try:
        proto = onnx.load(model)
        for value in proto.graph.input:
            for axis, size in enumerate(case.get("shapes", {}).get(value.name, [])):
                value.type.tensor_type.shape.dim[axis].dim_value = size
        onnx.checker.check_model(proto, full_check=True)
    except Exception as error:  # Each of its stages has exceptions of its own.
        return described(str(error), case)
    return "missed"


def runtime_finding(model: Path, case: dict[str, Any]) -> str:
    stage = ""
    try:
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        stage = ", only when run"
        feeds = {}
        for port in session.get_inputs():
            shape = case.get("shapes", {}).get(port.name, [size if isinstance(size, int) else 1 for size in port.shape])
            element = TensorProto.DataType.Value(port.type.removeprefix("tensor(").removesuffix(")").upper())
            feeds[port.name] = np.ones(shape, helper.tensor_dtype_to_np_dtype(element))
        session.run(None, feeds)
    except Exception as error:  # Its exceptions have no common base.
        return described(str(error), case) + stage
    return "missed"


def finding_row(program: Path, folder: Path) -> Row:
    case = json.loads((folder / "case.json").read_text())
    model = folder / "model.onnx"
    return {
        "model": folder.name,
        "cutaway": cutaway_finding(program, model, case),
        "checker": checker_finding(model, case),
        "runtime": runtime_finding(model, case),
    }


def main() -> int:
    options = harness.common_options(__doc__, ["bert_base"]).parse_args()
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    exports = harness.export_all(options, lambda _: [1], "cpu")
    speeds = [speed_row(export.network, options.cutaway, export.model) for export in exports]
    with tempfile.TemporaryDirectory() as folder:
        speeds.append(speed_row(f"{LONG_CHAIN:,} nodes", options.cutaway, write_long_chain(Path(folder, "chain.onnx"))))
    findings = [finding_row(options.cutaway, folder) for folder in sorted(SAMPLES.iterdir())]
    for row in speeds + findings:
        row["verdict"] = "WRONG" if row.get("cutaway") == "missed" else "ok"
    tables = harness.table(speeds, SPEED_COLUMNS) + "\n\n" + harness.table(findings, FINDING_COLUMNS)
    return harness.finish(options.out, speeds + findings, tables)


if __name__ == "__main__":
    sys.exit(main())
