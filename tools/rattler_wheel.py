"""Fetches py-rattler, without touching the user's Python."""

import importlib.util
import shutil
import sys
from pathlib import Path

from tools.shell import CACHE, DevError, capture, locked

RATTLER = "py-rattler==0.28.0"


def ensure_rattler() -> Path:
    """Returns the folder to put on PYTHONPATH."""
    if (found := importlib.util.find_spec("rattler")) and found.origin:  # As in a build by pip.
        return Path(found.origin).parents[1]
    folder = CACHE / RATTLER.replace("==", "-")
    with locked(CACHE / "py-rattler.lock"):
        if not folder.exists():
            partial = CACHE / "py-rattler.partial"
            shutil.rmtree(partial, ignore_errors=True)
            capture([*_pip(), "install", "--quiet", "--no-deps", "--only-binary=:all:", "--target", partial, RATTLER])
            partial.rename(folder)
    return folder


def _pip() -> list[str]:
    """pip knows the user's mirrors and certificates. Where it is not installed, its wheel can run as it is."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    folders = [Path("/usr/share/python-wheels")]
    if (ensurepip := importlib.util.find_spec("ensurepip")) and ensurepip.origin:
        folders.insert(0, Path(ensurepip.origin).with_name("_bundled"))
    for folder in folders:
        for wheel in folder.glob("pip-*.whl"):
            return [sys.executable, str(wheel / "pip")]
    raise DevError("this Python has neither pip nor ensurepip: install one of them, or put micromamba on PATH")
