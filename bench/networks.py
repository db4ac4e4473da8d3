"""The networks in PyTorch, with seeded weights and inputs that keep a real signal.

Freshly initialised networks hide faults: biases are zero, norms are the identity, ViT's head is
zero and ConvNeXt's blocks are scaled by 1e-6. Here every parameter matters to the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

TOKENS = 128
SHORT_SENTENCE = 32


@dataclass(frozen=True)
class Network:
    module: nn.Module
    inputs: Callable[[int], dict[str, Tensor]]  # By name, for a batch size.
    dynamic_axes: dict[int, str]  # The same for every input.


class ModelGn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cnn = nn.Sequential()
        for inputs, outputs in pairwise((3, 64, 128, 256, 512)):
            self.cnn.append(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1))
            self.cnn.append(nn.GroupNorm(8, outputs))
            self.cnn.append(nn.ReLU())
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.linear = nn.Linear(512, 10)

    def forward(self, image: Tensor) -> Any:
        pooled = self.pool(self.cnn(image))
        return self.linear(pooled.view(pooled.shape[0], -1))


class ImageModel(nn.Module):
    """Picks one entry from a model that returns a mapping."""

    def __init__(self, model: nn.Module, key: str) -> None:
        super().__init__()
        self.model = model
        self.key = key

    def forward(self, image: Tensor) -> Any:
        return self.model(image)[self.key]


class TextModel(nn.Module):
    """Gives a Hugging Face model positional inputs and a tuple of outputs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model(input_ids=input_ids, attention_mask=attention_mask).values())


def images(batch: int, size: int) -> dict[str, Tensor]:
    """Noise at several scales. Plain noise would look the same to every pooled feature."""
    random = torch.Generator().manual_seed(batch)
    octaves = [
        nn.functional.interpolate(torch.randn(batch, 3, cells, cells, generator=random), size)
        for cells in (2, 7, size // 4, size)
    ]
    return {"input": torch.stack(octaves).sum(0) / 2}


def sentences(batch: int, length: int = TOKENS) -> dict[str, Tensor]:
    """Random tokens, of which up to a quarter at the end of each row are padding."""
    random = torch.Generator().manual_seed(batch)
    lengths = torch.randint(length * 3 // 4, length, (batch, 1), generator=random)
    mask = (torch.arange(length) < lengths).long()
    tokens = torch.randint(1000, 8000, (batch, length), generator=random)
    return {"input_ids": tokens * mask, "attention_mask": mask}


@torch.no_grad()
def randomise(model: nn.Module) -> nn.Module:
    for layer in model.modules():
        is_norm = "Norm" in type(layer).__name__
        for name, parameter in layer.named_parameters(recurse=False):
            if name.endswith("bias"):
                # With zero-mean shifts, a deep random batch-norm network is chaotic: it amplifies
                # rounding errors far more than a trained one does.
                parameter.normal_(0.4 if isinstance(layer, nn.BatchNorm2d) else 0.0, 0.1)
            elif is_norm:
                parameter.uniform_(0.6, 1.2)
            elif name == "layer_scale":
                parameter.uniform_(0.2, 0.6)
            elif isinstance(layer, nn.Linear | nn.Conv2d):
                parameter.normal_(0.0, parameter[0].numel() ** -0.5)
            elif name in ("class_token", "relative_position_bias_table"):
                parameter.normal_(0.0, 0.5)
    return model.eval()


@torch.no_grad()
def calibrate(model: nn.Module, batch: Tensor) -> None:
    """Sets each batch norm's statistics to those of its input."""
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.eps = 1e-3  # A few images can underestimate the variance of a pooled feature.
        norm.train()
    if norms:
        model(batch)
    model.eval()


def image_network(model: nn.Module, size: int = 224) -> Network:
    calibrate(randomise(model), images(4, size)["input"])
    return Network(model, lambda batch: images(batch, size), {0: "batch_size"})


def text_network(model: nn.Module, length: int = TOKENS) -> Network:
    return Network(TextModel(model).eval(), lambda batch: sentences(batch, length), {0: "batch_size", 1: "sequence"})


def from_torchvision(name: str) -> Network:
    from torchvision.models import get_model  # Slow to import, so only when needed.

    if name in ("lraspp", "deeplabv3"):
        model = get_model(f"{name}_mobilenet_v3_large", weights_backbone=None)
        return image_network(ImageModel(model, "out"))
    if name == "googlenet":
        return image_network(get_model(name, aux_logits=False, init_weights=False))
    full_names = {"resnext50": "resnext50_32x4d", "shufflenet_v2": "shufflenet_v2_x1_0"}
    return image_network(get_model(full_names.get(name, name)))


SMALL_DECODER = {"num_hidden_layers": 4, "hidden_size": 256, "num_attention_heads": 8}
TRANSFORMERS: dict[str, tuple[str, dict[str, int]]] = {
    "bert_base": ("bert", {}),
    "distilbert": ("distilbert", {}),
    "minilm": ("bert", {"num_hidden_layers": 6, "hidden_size": 384, "intermediate_size": 1536}),
    "roberta": ("roberta", {"num_hidden_layers": 4}),
    "llama_tiny": ("llama", SMALL_DECODER | {"num_key_value_heads": 2, "intermediate_size": 688}),
    "gpt2_tiny": ("gpt2", SMALL_DECODER),
}


def from_transformers(name: str) -> Network:
    from transformers import AutoConfig, AutoModel

    family, sizes = TRANSFORMERS[name]
    config = AutoConfig.for_model(family, use_cache=False, **sizes)
    return text_network(randomise(AutoModel.from_config(config)), SHORT_SENTENCE if name == "minilm" else TOKENS)


def whisper_encoder() -> Network:
    """Whisper-tiny's, on the spectrogram of 30 seconds."""
    from transformers import AutoConfig, AutoModel

    def spectrograms(batch: int) -> dict[str, Tensor]:
        return {"input": torch.randn(batch, 80, 3000, generator=torch.Generator().manual_seed(batch))}

    encoder = randomise(AutoModel.from_config(AutoConfig.for_model("whisper")).encoder)
    return Network(ImageModel(encoder, "last_hidden_state").eval(), spectrograms, {0: "batch_size"})


def from_hugging_face(name: str) -> Network:
    from transformers import AutoModel, AutoModelForImageClassification

    if name == "pretrained_bert":
        return text_network(AutoModel.from_pretrained("google-bert/bert-base-uncased"))
    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    classifier = ImageModel(model, "logits").eval()
    return Network(classifier, lambda batch: images(batch, 224), {0: "batch_size"})


def create(name: str) -> Network:
    """The same name gives the same weights in every process."""
    torch.manual_seed(0)
    if name == "model_gn":
        return image_network(ModelGn(), size=32)
    if name == "whisper_encoder":
        return whisper_encoder()
    if name in TRANSFORMERS:
        return from_transformers(name)
    if name.startswith("pretrained_"):
        return from_hugging_face(name)
    return from_torchvision(name)


def as_arrays(outputs: Tensor | tuple[Tensor, ...]) -> list[Any]:
    tensors = outputs if isinstance(outputs, tuple) else (outputs,)
    return [tensor.detach().float().cpu().contiguous().numpy() for tensor in tensors]
