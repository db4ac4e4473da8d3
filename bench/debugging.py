"""Measures `cutaway debug` and the cost of unheard marks on BERT-base. Then repairs a pretrained T5."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import harness
from harness import Row

COLUMNS = [
    ("search", "search", ""),
    ("tensors", "tensors", "d"),
    ("seconds", "seconds", ".1f"),
    ("processor seconds", "cpu_seconds", ".1f"),
    ("peak memory, MiB", "memory_mb", ".0f"),
]
SEARCHES = [["--simulate", "fp16"], ["--precision", "fp16", "--tune", "0"]]
T5 = "google/flan-t5-small"
PROMPT = "translate English to German: The house is wonderful."


def search(program: Path, model: Path, inputs: Path, words: list[str]) -> Row:
    start = time.monotonic()
    command = [str(program), "debug", str(model), "--inputs", str(inputs), "--json", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return {
        "search": " ".join(words),
        "tensors": len(report["errors"]),
        "seconds": time.monotonic() - start,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "memory_mb": usage.ru_maxrss / 1024,
    }


def cost_of_marks(program: Path, model: Path, device: str, timeout: float) -> float:
    """The least latency with every tensor marked, over that with none. The two take turns."""
    least: dict[bool, float] = {}
    for is_marked in [False, True] * 3:
        marks = ["--mark-debug", "*"] if is_marked else []
        report = json.loads(harness.run([program, "bench", model, "--json", "--device", device, *marks], timeout))
        least[is_marked] = min(least.get(is_marked, float("inf")), report["latency_ms"]["min"])
    return least[True] / least[False]


def export_t5(folder: Path) -> None:
    import torch
    import transformers

    encoder = transformers.T5EncoderModel.from_pretrained(T5, attn_implementation="eager").encoder

    class Encoder(torch.nn.Module):  # type: ignore[misc, unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.encoder = encoder

        def forward(self, input_ids: Any) -> Any:
            return self.encoder(input_ids=input_ids).last_hidden_state

    ids = transformers.AutoTokenizer.from_pretrained(T5)(PROMPT, return_tensors="pt").input_ids
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    names = {"input_names": ["input_ids"], "output_names": ["hidden"]}
    torch.onnx.export(Encoder().eval(), (ids,), folder / "model.onnx", dynamo=False, opset_version=17, **names)
    np.save(folder / "input_0.npy", ids.numpy())


def main() -> int:
    parser = harness.common_options(__doc__, ["bert_base"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    for export in harness.export_all(options, lambda _: [1], "cpu"):
        searches = [[*words, "--device", options.device] for words in SEARCHES]
        rows = [search(options.cutaway, export.model, export.data(1), words) for words in searches]
        ratio = cost_of_marks(options.cutaway, export.model, options.device, options.timeout)
        print(f"{export.network}\n\n{harness.table(rows, COLUMNS)}\n")
        print(f"Latency with marks over latency without: {ratio:.3f}\n", flush=True)

    folder = options.work / "t5"
    if not (folder / "input_0.npy").exists():
        export_t5(folder)
    with tempfile.TemporaryDirectory() as scratch:
        command = [options.cutaway, "debug", folder / "model.onnx", "--inputs", folder, "--device", options.device]
        command += ["--simulate", "fp16", "--fix", "-o", Path(scratch, "t5.mixed.onnx")]
        return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
