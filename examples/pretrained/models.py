"""Where the examples get their models, and what runs them."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Model = Callable[[Arrays], Arrays]
Runtime = Callable[[Path], Model]

EXPORTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "cutaway-examples"


def downloaded(repository: str, file: str) -> Path:
    return Path(hf_hub_download(repository, file))


def exported(family: str, part: str = "") -> Path:
    """Exports the model on first use, which needs PyTorch."""
    path = EXPORTS / f"{family}{part and '_'}{part}.onnx"
    if not path.exists():
        print(f"exporting {family} to {EXPORTS}", file=sys.stderr)
        subprocess.run([sys.executable, Path(__file__).with_name("export_models.py"), EXPORTS, family], check=True)
    return path


def on_cutaway(**options: Any) -> Runtime:
    """Each model is built for the sizes of its first call. Other sizes run too."""
    import cutaway

    def open_model(path: Path) -> Model:
        engines: list[cutaway.Engine] = []

        def run(inputs: Arrays) -> Arrays:
            if not engines:
                shapes = {name: array.shape for name, array in inputs.items()}
                engines.append(cutaway.build(path, shapes=shapes, **options))
            return engines[0].run(inputs)

        return run

    return open_model


def on_onnxruntime(threads: int = 0) -> Runtime:
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def open_model(path: Path) -> Model:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(names, dict(inputs)), strict=True))

    return open_model
