"""`./dev install` and `./dev wheel`."""

import shutil
import tempfile
from pathlib import Path

from tools.build import build
from tools.provision import TOOLCHAIN, wheel_python
from tools.shell import ROOT, capture, run
from tools.vendor import vendor


def install(prefix: Path) -> None:
    """The program, the C++ library, its headers and its CMake package. What else is under `prefix` is left alone."""
    folder = build(["cutaway", "library"])
    with tempfile.TemporaryDirectory() as stage:
        capture([TOOLCHAIN.path / "bin" / "cmake", "--install", folder, "--prefix", stage])
        vendor(Path(stage))
        for file in (file for file in Path(stage).rglob("*") if not file.is_dir()):
            target = prefix / file.relative_to(stage)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # Writing into it would crash a program that has it loaded.
            shutil.copy(file, target, follow_symlinks=False)


def wheel(version: str, folder: Path = ROOT / "dist") -> Path:
    """For that version of Python, which is installed for the purpose."""
    python = wheel_python(version).ensure() / "bin" / "python"
    run([python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT])
    return max(folder.glob(f"cutaway-*-cp{version.replace('.', '')}-*.whl"), key=lambda file: file.stat().st_mtime)
