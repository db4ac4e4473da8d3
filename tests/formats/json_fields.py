"""The fields of each command's JSON. Those of reports and of sweeps' tables are pinned by the stored files."""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.support.models import normal
from tests.support.program import ROOT, run_json

QUICK = "--device cpu --tune 0"
SAMPLES = ROOT / "tests"
OVERFLOW = "overflow/model.onnx --inputs overflow --simulate fp16"

# Between them they fill every list. Each gives the same fields on any machine.
COMMANDS = [
    "check broken/model.onnx",
    "check model.onnx --dla orin",
    f"build model.onnx -o engine {QUICK}",
    f"run model.onnx --top 1 --outputs outputs {QUICK}",
    f"bench model.onnx --layers --iterations 1 --warmup 0 {QUICK}",
    f"debug model.onnx --watch y --save saved --bisect {QUICK}",
    f"debug {OVERFLOW} --fix -o mixed.onnx {QUICK}",
    f"debug {OVERFLOW} --reduce -o reduced {QUICK}",
    "edit model.onnx --extract-to a -o edited.onnx",
    "diff model.onnx edited.onnx",
    "diff 1-profile.report 1-profile.report",
    "quantize model.onnx --inputs samples -o int8.onnx",
    "view model.onnx --export page.html",
    "doctor",
]
MACHINES_OWN = {"gpus"}  # Empty on most.


def collect(value, path, fields):
    if isinstance(value, list):
        for item in value:
            collect(item, f"{path}[]", fields)
    elif isinstance(value, dict):
        fields[path].update(value)
        for key, member in value.items():
            if key not in MACHINES_OWN:
                collect(member, "diagnostics" if key == "diagnostics" else f"{path}.{key}", fields)


def json_fields():
    fields = defaultdict(set)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(SAMPLES / "formats", folder, dirs_exist_ok=True)
        shutil.copytree(SAMPLES / "check/samples/conv_channel_mismatch", folder / "broken")
        shutil.copytree(SAMPLES / "debug/samples/layernorm_square_overflow", folder / "overflow")
        (folder / "samples").mkdir()
        np.save(folder / "samples/x.npy", normal(1, 4, 6, 6))
        for command in COMMANDS:
            result = run_json(*command.split(), cwd=folder, status=None, env={"CUTAWAY_CACHE_DIR": f"{name}/cache"})
            collect(result, result["format"], fields)
    return [f"json {path}.{key}" for path, keys in sorted(fields.items()) for key in sorted(keys)]
