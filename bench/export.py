"""Exports one network to ONNX, with inputs and PyTorch's fp32 answers for each batch size."""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import torch

import networks
from suite import DYNAMO, EVERY, TORCHSCRIPT, Export


def write_model(network: networks.Network, export: Export, opset: int | None) -> None:
    inputs = network.inputs(2)  # The dynamo exporter would take a size of 1 for a constant.
    dynamo = export.exporter == DYNAMO
    axes = network.dynamic_axes
    torch.onnx.export(
        network.module,
        tuple(inputs.values()),
        str(export.model),
        input_names=list(inputs),
        opset_version=opset,
        dynamo=dynamo,
        dynamic_shapes=[dict(axes) for _ in inputs] if dynamo else None,
        dynamic_axes=None if dynamo else dict.fromkeys(inputs, axes),
        verbose=False,
    )


@torch.no_grad()
def write_answers(network: networks.Network, export: Export, batch: int, device: str) -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    inputs = network.inputs(batch)
    outputs = network.module.to(device)(*(tensor.to(device) for tensor in inputs.values()))
    folder = export.data(batch)
    folder.mkdir(exist_ok=True)
    for index, tensor in enumerate(inputs.values()):
        np.save(folder / f"input_{index}.npy", tensor.numpy())
    for index, array in enumerate(networks.as_arrays(outputs)):
        np.save(folder / f"output_{index}.npy", array)
    shapes = {name: list(tensor.shape) for name, tensor in inputs.items()}
    export.shapes_file(batch).write_text(json.dumps(shapes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=EVERY)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exporter", choices=(TORCHSCRIPT, DYNAMO), default=DYNAMO)
    parser.add_argument("--opset", type=int, help="default: the exporter's")
    parser.add_argument("--batches", type=int, nargs="+", default=[1])
    parser.add_argument("--device", default="cpu", help="where PyTorch computes the answers")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    export = Export(options.network, options.exporter, options.folder)
    export.folder.mkdir(parents=True, exist_ok=True)
    network = networks.create(export.network)
    write_model(network, export, options.opset)
    for batch in options.batches:
        write_answers(network, export, batch, options.device)


if __name__ == "__main__":
    main()
