"""Runs the built program, as a user would."""

import functools
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build" / "bin" / "cutaway"


def run(*words, status=0, env=None, **options):
    """The finished process, which must have ended with `status`. None allows 0 and 1."""
    done = subprocess.run(
        [PROGRAM, *map(str, words)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=300,
        check=False,
        **options,
    )
    assert done.returncode in ((0, 1) if status is None else (status,)), done.stdout + done.stderr
    return done


def run_json(*words, **options):
    return json.loads(run(*words, "--json", **options).stdout)


@functools.cache
def has_gpu():
    return run_json("doctor")["auto_device"] != "cpu"
