"""Virtual environments outside the checkout."""

import os
import subprocess
from pathlib import Path

from tools.provision import wheel_python

SCRIPTS = Path(__file__).with_name("scripts")


class Environment:
    def __init__(self, folder, *requirements, beside=None):
        """`beside` is a prefix whose packages the environment also sees."""
        self.folder = folder
        prefix = beside or wheel_python("3.12").ensure()
        shared = ["--system-site-packages"] if beside else []
        self.run(prefix / "bin" / "python", "-m", "venv", "--without-pip", *shared, "venv")
        self.python, self.cutaway = folder / "venv/bin/python", folder / "venv/bin/cutaway"
        self.run(prefix / "bin" / "python", "-m", "pip", "--python", self.python, "install", "--quiet", *requirements)

    def run(self, *words, status=0, **variables):
        """Returns the standard output. Nothing of the development environment reaches the command."""
        kept = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CUTAWAY_CUDA_PATH")}
        done = subprocess.run(
            list(map(str, words)), cwd=self.folder, env=kept | variables, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout
