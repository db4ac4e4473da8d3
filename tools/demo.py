"""`./dev demo`: takes the example network from ONNX to timed inference."""

import os
import shlex

from tools.build import BUILD, build
from tools.provision import PYTHON
from tools.shell import ROOT, run


def demo() -> None:
    program = os.path.relpath(build() / "bin" / "cutaway")
    folder = BUILD / "demo"
    folder.mkdir(exist_ok=True)
    model, engine, report = (os.path.relpath(folder / f"model_gn.{kind}") for kind in ("onnx", "engine", "json"))
    run([PYTHON.ensure() / "bin" / "python", ROOT / "examples" / "model_gn.py", model])

    batch_of_32 = ["--shapes", "input:32x3x32x32"]
    for arguments in (
        ["check", model],
        ["build", model, "-o", engine, *batch_of_32],
        ["inspect", engine],
        ["run", engine, "--shapes", "input:1x3x32x32"],
        ["bench", engine, *batch_of_32],
        ["profile", engine, *batch_of_32, "-o", report],
    ):
        command = [os.path.join(".", program), *arguments]
        print(f"\n$ {shlex.join(command)}", flush=True)
        run(command)
