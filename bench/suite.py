"""Which networks are measured, and the files that an export leaves. Imports no PyTorch."""

import json
from dataclasses import dataclass
from pathlib import Path

TORCHSCRIPT = "torchscript"
DYNAMO = "dynamo"

# Each network with the exporter that it gets by default. The geometric means are over CORE.
CORE = {
    "model_gn": TORCHSCRIPT,
    "resnet50": DYNAMO,
    "mobilenet_v2": TORCHSCRIPT,
    "convnext_tiny": DYNAMO,
    "vit_b_16": TORCHSCRIPT,
    "bert_base": DYNAMO,
}
EXTRA = {"efficientnet_b0": TORCHSCRIPT, "densenet121": TORCHSCRIPT}
CPU_EXTRA = {"minilm": DYNAMO, "whisper_encoder": DYNAMO}
ANSWERS_ONLY = {
    "swin_t": TORCHSCRIPT,
    "lraspp": DYNAMO,
    "deeplabv3": TORCHSCRIPT,
    "regnet_y_400mf": DYNAMO,
    "resnext50": TORCHSCRIPT,
    "googlenet": TORCHSCRIPT,
    "mobilenet_v3_small": DYNAMO,
    "shufflenet_v2": TORCHSCRIPT,
    "distilbert": TORCHSCRIPT,
    "roberta": DYNAMO,
    "llama_tiny": DYNAMO,
    "gpt2_tiny": TORCHSCRIPT,
}
PRETRAINED = {"pretrained_resnet50": TORCHSCRIPT, "pretrained_bert": DYNAMO}
EVERY = CORE | EXTRA | CPU_EXTRA | ANSWERS_ONLY | PRETRAINED

EXPORTER_CHOICES = ("default", "other", TORCHSCRIPT, DYNAMO)


@dataclass(frozen=True)
class Export:
    """A folder with model.onnx and, for each batch size, inputs and PyTorch's fp32 answers."""

    network: str
    exporter: str
    folder: Path

    @staticmethod
    def under(work: Path, network: str, exporter_choice: str) -> "Export":
        default = EVERY[network]
        other = DYNAMO if default == TORCHSCRIPT else TORCHSCRIPT
        exporter = {"default": default, "other": other}.get(exporter_choice, exporter_choice)
        return Export(network, exporter, work / f"{network}.{exporter}")

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    def data(self, batch: int) -> Path:
        return self.folder / f"batch{batch}"

    def shapes_file(self, batch: int) -> Path:
        """Maps input names to sizes. It is written last, so it also marks the export as whole."""
        return self.data(batch) / "shapes.json"

    def shapes(self, batch: int) -> dict[str, list[int]]:
        shapes: dict[str, list[int]] = json.loads(self.shapes_file(batch).read_text())
        return shapes
