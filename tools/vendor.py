"""Makes an installed tree self-contained: `python -m tools.vendor FOLDER`.

The toolchain's libraries are copied in under new file names and with new symbol names. New file names alone are not
enough to share a process with another libstdc++ or protobuf: those export unique symbols, which the loader merges by
name across the whole process.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.provision import TOOLCHAIN, toolchain_program
from tools.shell import capture, job_count

_FROM_THE_SYSTEM = {"libgcc_s.so.1"}  # A process must have only one unwinder.
_LINKERS_OWN = {"_init", "_fini", "_end", "_edata", "__bss_start"}
_COMPILED_IN = {"cli11", "cpp-httplib", "dlpack", "indicators", "nlohmann_json", "xxhash"}


def vendor(tree: Path) -> None:
    """Changes every binary under `tree`, which must hold nothing but a fresh install."""
    ours = [file for file in tree.rglob("*") if not file.is_symlink() and file.is_file() and _is_elf(file)]
    folder = tree / "lib" / "cutaway"
    folder.mkdir(parents=True)
    names = {name: name.replace(".so", "-cutaway.so", 1) for name in _toolchain_libraries(ours)}
    copies = [Path(shutil.copyfile(TOOLCHAIN.path / "lib" / old, folder / new)) for old, new in names.items()]
    (folder / "THIRD-PARTY.txt").write_text(_licences(names))
    capture([toolchain_program("strip"), "--strip-unneeded", *ours, *copies])  # After patchelf it would break them.

    with tempfile.NamedTemporaryFile("w") as symbols:
        symbols.writelines(f"{name} cw_{name}\n" for name in _defined_symbols(copies))
        symbols.flush()

        def patch(binary: Path) -> None:
            _patchelf(binary, "--rename-dynamic-symbols", symbols.name)
            _patchelf(binary, *(word for pair in names.items() for word in ("--replace-needed", *pair)))
            if binary in copies:
                _patchelf(binary, "--set-soname", binary.name)
            _patchelf(binary, "--force-rpath", "--set-rpath", f"$ORIGIN/{os.path.relpath(folder, binary.parent)}")

        with ThreadPoolExecutor(job_count()) as pool:
            list(pool.map(patch, [*ours, *copies]))


def _is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _patchelf(binary: Path, *options: str) -> str:
    return capture([TOOLCHAIN.path / "bin" / "patchelf", *options, binary])


def _toolchain_libraries(binaries: Sequence[Path]) -> list[str]:
    found: set[str] = set()
    unread = list(binaries)
    while unread:
        for name in set(_patchelf(unread.pop(), "--print-needed").split()) - found - _FROM_THE_SYSTEM:
            if (library := TOOLCHAIN.path / "lib" / name).exists():
                found.add(name)
                unread.append(library)
    return sorted(found)


def _defined_symbols(libraries: Sequence[Path]) -> set[str]:
    rows = map(str.split, capture([toolchain_program("nm"), "--dynamic", "--defined-only", *libraries]).splitlines())
    version_node = "A"
    return {row[2].partition("@")[0] for row in rows if len(row) == 3 and row[1] != version_node} - _LINKERS_OWN


def _licences(libraries: Iterable[str]) -> str:
    paths = {f"lib/{name}" for name in libraries}
    sections = []
    for record in sorted((TOOLCHAIN.path / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if package["name"] in _COMPILED_IN or paths.intersection(package["files"]):
            texts = Path(package.get("extracted_package_dir") or record, "info", "licenses").rglob("*")
            sections.append(f"==== {package['name']} {package['version']}: {package.get('license')} ====")
            sections += [text.read_text(errors="replace") for text in sorted(texts) if text.is_file()]
    return "\n\n".join(sections)


if __name__ == "__main__":
    vendor(Path(sys.argv[1]))
