"""`./dev lint` and `./dev format`."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from tools import web
from tools.provision import LINT, PYTHON
from tools.shell import ROOT, Command, DevError, project_files, say
from tools.tidy import tidy

_CPP_SUFFIXES = (".h", ".cpp", ".cuh")
_PYTHON_SUFFIXES = (".py", ".pyi")


def format_files(paths: Sequence[Path]) -> None:
    cpp, python, page = _by_language(paths)
    ok = not cpp or _passes([LINT.ensure() / "bin" / "clang-format", "-i", *cpp])
    ok &= not page or _passes(web.tool("prettier", "--write", "--log-level=warn", *page))
    if python:
        ruff = PYTHON.ensure() / "bin" / "ruff"
        ok &= _passes([ruff, "check", "--quiet", "--fix-only", "--select=I", *python])
        ok &= _passes([ruff, "format", "--quiet", *python])
    if not ok:
        raise DevError("some files could not be formatted")


def lint_files(paths: Sequence[Path]) -> None:
    """Runs every linter, the quick ones first, even if an earlier one fails."""
    cpp, python, page = _by_language(paths)
    typed = [file for file in python if ROOT / "tests" not in file.parents and file.suffix in _PYTHON_SUFFIXES]
    results = {}
    if cpp:
        results["clang-format"] = _passes([LINT.ensure() / "bin" / "clang-format", "--dry-run", "--Werror", *cpp])
    if python:
        ruff = PYTHON.ensure() / "bin" / "ruff"
        results["ruff format"] = _passes([ruff, "format", "--quiet", "--diff", *python])
        results["ruff check"] = _passes([ruff, "check", "--quiet", *python])
    if typed:
        results["mypy"] = _passes([PYTHON.path / "bin" / "python", "-m", "mypy", "--no-error-summary", *typed])
    if page:
        results |= {name: _passes(command) for name, command in web.linters(page).items()}
    if cpp:
        results["clang-tidy"] = tidy(cpp)
    if failed := [name for name, passed in results.items() if not passed]:
        raise DevError(f"failed: {', '.join(failed)} (`./dev format` mends formatting)")
    say(f"no findings in {len(cpp) + len(python) + len(page)} files")


def _by_language(paths: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """The project's C++, Python and web files that are, or lie under, one of `paths`. No paths means all."""
    files = project_files()
    if missing := [path for path in paths if not path.exists()]:
        raise DevError(f"{missing[0]} does not exist")
    if paths:
        wanted = {path.resolve() for path in paths}
        files = [file for file in files if wanted & {file, *file.parents}]
    cpp = [file for file in files if file.suffix in _CPP_SUFFIXES]
    python = [file for file in files if file.suffix in _PYTHON_SUFFIXES or file == ROOT / "dev"]
    page = [file for file in files if file.suffix in web.SUFFIXES and web.WEB in file.parents]
    return cpp, python, page


def _passes(command: Command) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0
