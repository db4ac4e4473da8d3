"""Exports the pretrained models that Hugging Face has only as PyTorch weights: export_models.py FOLDER NAME...

Every decoder takes `tokens` and the keys and values so far as `past.N`. It gives `logits` for the next token, and the
longer cache as `present.N`. An encoder gives the keys and values of cross-attention as `memory.N`, for its decoder.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

Axes = dict[int, str]
Inputs = dict[str, tuple[Tensor, Axes]]


class Wrapper(nn.Module):
    """Lets the exporter find the weights that a plain function uses."""

    def __init__(self, model: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def write(path: Path, model: nn.Module, function: Callable[..., Any], inputs: Inputs, outputs: Sequence[str]) -> None:
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        Wrapper(model, function).eval(),
        tuple(example for example, _ in inputs.values()),
        str(partial),
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
        opset_version=17,
        dynamo=False,
    )
    partial.replace(path)


def names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{index}" for index in range(2 * layers)]


def cache_inputs(prefix: str, layers: int, heads: int, length: int) -> Inputs:
    return {name: (torch.zeros(1, heads, length, 64), {2: f"{prefix}_length"}) for name in names(prefix, layers)}


def cache_of(tensors: Sequence[Tensor]) -> Any:
    cache = transformers.DynamicCache()
    for index, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys, values, index)
        cache.layers[index].keys, cache.layers[index].values = keys, values  # Not joined to an empty tensor.
    return cache


def contents(cache: Any) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def causal_mask(tokens: Tensor, past: Tensor) -> Tensor:
    keys = torch.arange(past.shape[2] + tokens.shape[1])
    queries = torch.arange(tokens.shape[1]) + past.shape[2]
    return torch.where(keys <= queries[:, None], 0.0, torch.finfo(torch.float32).min)[None, None]


def by_heads(x: Tensor) -> Tensor:
    return x.unflatten(2, (-1, 64)).transpose(1, 2)


def write_decoder(
    path: Path, model: nn.Module, decode: Callable[..., Tensor], layers: int, heads: int, cross: bool
) -> None:
    def step(tokens: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        own = cache_of(tensors[: 2 * layers])
        cache = transformers.EncoderDecoderCache(own, cache_of(tensors[2 * layers :])) if cross else own
        # With the keys and values of cross-attention in the cache, only the length of the encoder's result counts.
        extra = {"encoder_hidden_states": tensors[-1][:, 0]} if cross else {}
        return decode(
            tokens, attention_mask=causal_mask(tokens, tensors[0]), past_key_values=cache, **extra
        ), *contents(own)

    inputs = {"tokens": (torch.ones(1, 3, dtype=torch.int64), {1: "new_length"})} | cache_inputs(
        "past", layers, heads, 5
    )
    if cross:
        inputs |= cache_inputs("memory", layers, heads, 7)
    write(path, model, step, inputs, ["logits", *names("present", layers)])


def load(kind: Any, name: str) -> Any:
    return kind.from_pretrained(name, attn_implementation="eager").eval()


def gpt2(folder: Path) -> None:
    model = load(transformers.AutoModelForCausalLM, "openai-community/gpt2")

    def decode(tokens: Tensor, **state: Any) -> Tensor:
        return model.lm_head(model.transformer(tokens, **state)[0][:, -1])

    write_decoder(folder / "gpt2.onnx", model, decode, layers=12, heads=12, cross=False)


def t5(folder: Path) -> None:
    model = load(transformers.AutoModelForSeq2SeqLM, "google-t5/t5-small")

    def encode(tokens: Tensor) -> list[Tensor]:
        hidden = model.encoder(tokens)[0]
        layers = [block.layer[1].EncDecAttention for block in model.decoder.block]
        return [by_heads(project(hidden)) for layer in layers for project in (layer.k, layer.v)]

    def decode(tokens: Tensor, **state: Any) -> Tensor:
        return model.lm_head(model.decoder(tokens, **state)[0][:, -1] * model.model_dim**-0.5)

    tokens = torch.ones(1, 9, dtype=torch.int64)
    write(folder / "t5_encoder.onnx", model, encode, {"tokens": (tokens, {1: "length"})}, names("memory", 6))
    write_decoder(folder / "t5_decoder.onnx", model, decode, layers=6, heads=8, cross=True)


def whisper(folder: Path) -> None:
    model = load(transformers.AutoModelForSpeechSeq2Seq, "openai/whisper-tiny")

    def encode(features: Tensor) -> list[Tensor]:
        hidden = model.model.encoder(features)[0]
        layers = [layer.encoder_attn for layer in model.model.decoder.layers]
        return [by_heads(project(hidden)) for layer in layers for project in (layer.k_proj, layer.v_proj)]

    def decode(tokens: Tensor, **state: Any) -> Tensor:
        return model.proj_out(model.model.decoder(tokens, **state)[0][:, -1])

    write(
        folder / "whisper_encoder.onnx", model, encode, {"features": (torch.zeros(1, 80, 3000), {})}, names("memory", 4)
    )
    write_decoder(folder / "whisper_decoder.onnx", model, decode, layers=4, heads=6, cross=True)


def detr(folder: Path) -> None:
    # The configuration names a backbone of timm, whose weights the checkpoint holds as well.
    model = load(transformers.AutoModelForObjectDetection, "facebook/detr-resnet-50")
    inputs = {"pixels": (torch.zeros(1, 3, 160, 224), {0: "batch", 2: "height", 3: "width"})}
    write(folder / "detr.onnx", model, lambda pixels: model(pixels)[:2], inputs, ["logits", "boxes"])


def wav2vec2(folder: Path) -> None:
    model = load(transformers.AutoModelForCTC, "facebook/wav2vec2-base-960h")
    inputs = {"sound": (torch.zeros(1, 8000), {0: "batch", 1: "samples"})}
    write(folder / "wav2vec2.onnx", model, lambda sound: model(sound).logits, inputs, ["logits"])


EXPORTS = {export.__name__: export for export in (gpt2, t5, whisper, detr, wav2vec2)}

if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[2:]) <= set(EXPORTS):
        sys.exit(f"usage: export_models.py FOLDER {'|'.join(EXPORTS)} ...")
    warnings.simplefilter("ignore")
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        for chosen in sys.argv[2:]:
            EXPORTS[chosen](Path(sys.argv[1]))
