"""`./dev demo`: takes the example network from ONNX to timed inference, and ends in the viewer."""

import os
import shlex
import sys

from tools.build import BUILD, build
from tools.provision import PYTHON
from tools.shell import ROOT, run


def demo() -> None:
    program = os.path.relpath(build() / "bin" / "cutaway")
    folder = BUILD / "demo"
    folder.mkdir(exist_ok=True)
    model, engine, report, page = (
        os.path.relpath(folder / f"model_gn.{kind}") for kind in ("onnx", "engine", "json", "html")
    )
    run([PYTHON.ensure() / "bin" / "python", ROOT / "examples" / "model_gn.py", model])

    batch_of_32 = ["--shapes", "input:32x3x32x32"]
    has_display = sys.stdout.isatty() and any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    for arguments in (
        ["check", model],
        ["build", model, "-o", engine, *batch_of_32],
        ["inspect", engine],
        ["run", engine, "--shapes", "input:1x3x32x32"],
        ["bench", engine, *batch_of_32],
        ["profile", engine, *batch_of_32, "-o", report],
        ["view", model, report, *([] if has_display else ["--export", page])],
    ):
        command = [os.path.join(".", program), *arguments]
        print(f"\n$ {shlex.join(command)}", flush=True)
        run(command)
