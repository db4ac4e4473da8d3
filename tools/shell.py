"""Places, processes and locks that all of the tools share."""

import contextlib
import fcntl
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cutaway-dev"

Command = Sequence[str | Path]


class DevError(Exception):
    """A failure whose message says all that the user needs; no traceback is shown."""


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def job_count() -> int:
    jobs = os.environ.get("CUTAWAY_JOBS")
    if not jobs:
        return len(os.sched_getaffinity(0))
    if not jobs.isdigit() or int(jobs) < 1:
        raise DevError(f"CUTAWAY_JOBS must be a positive number, not {jobs!r}")
    return int(jobs)


def run(command: Command, env: Mapping[str, str] | None = None) -> None:
    """Runs a command in view, with `env` added to the environment."""
    if subprocess.run(command, env={**os.environ, **(env or {})}, check=False).returncode != 0:
        raise DevError(f"this command failed: {shlex.join(map(str, command))}")


def capture(command: Command, env: Mapping[str, str] | None = None) -> str:
    """Returns a command's standard output. Its other output is shown only if it fails."""
    result = subprocess.run(command, env={**os.environ, **(env or {})}, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise DevError(f"this command failed: {shlex.join(map(str, command))}\n{result.stdout}{result.stderr}")
    return result.stdout


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock between processes. The system frees it if this one dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another process that holds {path}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def project_files() -> list[Path]:
    """Every file that git tracks or would track."""
    names = capture(["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    return sorted({ROOT / name for name in names.split("\0") if (ROOT / name).is_file()})
