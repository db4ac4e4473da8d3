"""`./dev bundle`: the program and its tests, packed to run from any folder on a machine with no conda.

A gzip file may hold several members, and so may the tar inside it. Each large part is therefore packed once, kept in
the cache, and joined to the others by plain concatenation.
"""

import gzip
import hashlib
import io
import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.build import build, environment_for_tests, program_of_test
from tools.provision import PYTHON, TOOLCHAIN, toolchain_program
from tools.shell import CACHE, ROOT, capture, job_count, locked, project_files

ARCHIVE = ROOT / "dist" / "cutaway-bundle.tar.gz"


def bundle(targets: Sequence[str]) -> Path:
    """Packs the named programs, or else `cutaway` and every test program."""
    every_test = {name for source in ROOT.glob("tests/*/**/*.cpp") if (name := program_of_test(source))}
    names = list(targets) or ["cutaway", *sorted(every_test)]
    folder = build(names)
    programs = [folder / "bin" / name for name in names]
    libraries = sorted({library for program in programs for library in _toolchain_libraries(program)})

    with ThreadPoolExecutor(job_count()) as pool:
        parts = [*pool.map(_pack_library, libraries), *pool.map(_pack_program, programs)]
    if every_test.intersection(names):
        parts += [_pack_onnx_cases(), _pack_test_files()]
    parts.append(_pack({"LICENSE": ROOT / "LICENSE"}))
    end_of_archive = gzip.compress(bytes(tarfile.RECORDSIZE))

    ARCHIVE.parent.mkdir(exist_ok=True)
    ARCHIVE.write_bytes(b"".join([*parts, end_of_archive]))
    return ARCHIVE


def _toolchain_libraries(program: Path) -> list[Path]:
    paths = map(Path, re.findall(r"=> (/.+) \(0x", capture(["ldd", program], {"LD_LIBRARY_PATH": ""})))
    return [TOOLCHAIN.path / "lib" / path.name for path in paths if TOOLCHAIN.path in path.parents]


def _pack_library(library: Path) -> bytes:
    slot = CACHE / "bundle-parts" / library.name
    return _cached(slot, TOOLCHAIN.path.name, lambda: _pack_binary(library, "lib", compression=9))


def _pack_program(program: Path) -> bytes:
    slot = program.parent.parent / "bundle-parts" / program.name
    version = hashlib.sha256(program.read_bytes()).hexdigest()
    return _cached(slot, version, lambda: _pack_binary(program, "bin", compression=4))


def _pack_onnx_cases() -> bytes:
    cases = Path(environment_for_tests()["CUTAWAY_ONNX_TEST_DATA"]) / "node"
    return _cached(CACHE / "bundle-parts" / "onnx", PYTHON.path.name, lambda: _pack({"onnx-test-data/node": cases}))


def _pack_test_files() -> bytes:
    data = [file for file in project_files() if ROOT / "tests" in file.parents and file.suffix != ".cpp"]
    files = {f"source/{file.relative_to(ROOT)}": file for file in data}
    return _pack({"run-tests": ROOT / "tools" / "run_tests.py", **files})


def _pack_binary(binary: Path, folder: str, compression: int) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copy(binary, scratch))
        copy.chmod(0o755)
        capture([toolchain_program("strip"), "--strip-unneeded", copy])  # Stripping after patchelf breaks files.
        capture([TOOLCHAIN.path / "bin" / "patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", copy])
        return _pack({f"{folder}/{binary.name}": copy}, compression)


def _pack(files: dict[str, Path], compression: int = 9) -> bytes:
    """Compressed tar entries, without the blocks that would end the archive."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True, format=tarfile.GNU_FORMAT) as archive:
        for name, file in files.items():
            archive.add(file, f"cutaway-bundle/{name}")
        entries = buffer.getvalue()
    return gzip.compress(entries, compression)


def _cached(slot: Path, version: str, make: Callable[[], bytes]) -> bytes:
    """Keeps the latest version of one part."""
    header = f"{version}\n".encode()
    with locked(slot.with_name(f"{slot.name}.lock")):
        if not slot.exists() or not slot.read_bytes().startswith(header):
            partial = slot.with_name(f"{slot.name}.partial")
            partial.write_bytes(header + make())
            partial.replace(slot)
        return slot.read_bytes().removeprefix(header)
