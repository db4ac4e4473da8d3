"""Tells the program which Python has Ray, ONNX Runtime and NVIDIA's wheels among its packages."""

import os
import sys


def name_this_python() -> None:
    """The user's own CUTAWAY_PYTHON stays. One that a parent process set here, perhaps for another Python, does not."""
    if os.environ.get("CUTAWAY_PYTHON") in (None, os.environ.get("_CUTAWAY_DEFAULT_PYTHON")):
        os.environ["CUTAWAY_PYTHON"] = os.environ["_CUTAWAY_DEFAULT_PYTHON"] = sys.executable
