"""Runs clang-tidy, and remembers by content which files were clean."""

import functools
import hashlib
import json
import re
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.build import BUILD, configure
from tools.provision import LINT, TOOLCHAIN, TRIPLE
from tools.shell import CACHE, ROOT, capture, job_count, locked, say

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
_INCLUDE_FOLDERS = (ROOT / "src", ROOT / "include", ROOT / "tests", ROOT)
_CLEAN = CACHE / "tidy-clean"


def tidy(files: Sequence[Path]) -> bool:
    """Returns whether all are clean. A header is checked as part of a source that includes it."""
    with locked(BUILD / "dev.lock"):
        configure(BUILD)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries if BUILD not in Path(entry["file"]).parents}
    sources = [file for file in files if file in commands]
    for header in (file for file in files if file.suffix == ".h"):
        if not any(header in _project_includes(source) for source in sources):
            sources += [source for source in commands if header in _project_includes(source)][:1]

    _CLEAN.mkdir(parents=True, exist_ok=True)
    flags = {source: clang_flags(commands[source]) for source in sources}
    marks = {source: _CLEAN / _digest(source, flags[source]) for source in sources}
    pending = [source for source in sources if not marks[source].exists()]
    if pending:
        say(f"clang-tidy: checking {len(pending)} files; {len(sources) - len(pending)} more are unchanged")
    for source in pending:
        headers = (
            "tests/CMakeFiles/precompiled_for_tests"
            if ROOT / "tests" in source.parents
            else "src/CMakeFiles/precompiled"
        )
        flags[source] += ["-include-pch", str(_precompiled(BUILD / f"{headers}.dir" / "cmake_pch.hxx"))]
    with ThreadPoolExecutor(job_count()) as pool:
        return all(list(pool.map(lambda source: _check(source, flags[source], marks[source]), pending)))


@functools.cache
def _precompiled(headers: Path) -> Path:
    """Clang's own form of the headers that the build precompiles. They are other people's, so checkouts share it."""
    text = headers.read_text()
    digest = hashlib.sha256(f"{LINT.path.name} {TOOLCHAIN.path.name} {text}".encode()).hexdigest()
    source = CACHE / "tidy-headers" / f"{digest[:12]}.h"
    result, partial = source.with_suffix(".pch"), source.with_suffix(".partial")
    with locked(source.with_suffix(".lock")):
        if not result.exists():
            source.write_text(text)
            flags = clang_flags(f"-std=c++20 -isystem {shlex.quote(str(TOOLCHAIN.path / 'include'))}")
            flags += ["--no-default-config", "-fpch-instantiate-templates", "-c", "-xc++-header"]
            capture([LINT.ensure() / "bin" / "clang", *flags, source, "-o", partial])
            partial.replace(result)
    return result


def _check(source: Path, flags: Sequence[str], mark: Path) -> bool:
    command = [str(LINT.ensure() / "bin" / "clang-tidy"), "--quiet", str(source), "--", *flags]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print((result.stdout or result.stderr).replace(f"{ROOT}/", ""), end="", flush=True)
        return False
    mark.touch()
    return True


def clang_flags(gcc_command: str) -> list[str]:
    """The definitions and include folders of a compile command, with the toolchain's own standard library."""
    words = shlex.split(gcc_command)
    flags = [word for word in words if word.startswith(("-D", "-I", "-std="))]
    flags += [f"-isystem{words[index + 1]}" for index, word in enumerate(words) if word == "-isystem"]
    return [
        *flags,
        f"--target={TRIPLE}",
        f"--gcc-toolchain={TOOLCHAIN.path}",
        f"--sysroot={TOOLCHAIN.path / TRIPLE / 'sysroot'}",
        "-DHWY_COMPILE_ONLY_STATIC",  # One instruction set is enough for reading the source.
        "-w",
    ]


def _digest(source: Path, flags: Sequence[str]) -> str:
    """Covers all that the verdict depends on. The prefixes' names, in the flags, stand for other people's headers."""
    digest = hashlib.sha256(f"{LINT.path.name} {source} {flags}".replace(str(ROOT), "").encode())
    settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    for file in [*filter(Path.exists, settings), *sorted(_project_includes(source))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


@functools.cache
def _project_includes(source: Path) -> frozenset[Path]:
    """The file itself, and every file of ours that it includes, directly or not."""
    found = {source}
    unread = [source]
    while unread:
        new = _direct_includes(unread.pop()) - found
        found |= new
        unread += new
    return frozenset(found)


@functools.cache
def _direct_includes(file: Path) -> frozenset[Path]:
    names = _INCLUDE.findall(file.read_text())
    candidates = (folder / name for name in names for folder in (file.parent, *_INCLUDE_FOLDERS))
    return frozenset(path.resolve() for path in candidates if path.is_file())
