"""Holds the sources to the table of folders in src/CMakeLists.txt."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SRC = ROOT / "src"
PUBLIC = "cutaway"  # include/cutaway/


def read_table():
    """Maps each folder to all that it may include. A row can name only the rows above it, so there is no cycle."""
    allowed = {}
    for folder, rest in re.findall(r"^cutaway_folder\((\S+)(.*?)\)", (SRC / "CMakeLists.txt").read_text(), re.M | re.S):
        by_name = {Path(earlier).name: earlier for earlier in allowed}
        uses = re.search(r"USES((?:\s+[a-z]+)+)", rest)
        allowed[folder] = {folder}.union(*(allowed[by_name[name]] for name in (uses[1].split() if uses else [])))
    return allowed


ALLOWED = read_table()


def folder_of(path):
    if Path(path).parent == Path("backends"):  # The interface that all back ends implement.
        return "backends"
    return next((folder for folder in [*ALLOWED, PUBLIC] if path.startswith(f"{folder}/")), None)


def includes_under(folder):
    files = (file for file in folder.rglob("*") if file.suffix in (".h", ".cpp"))
    return [(file, name) for file in files for name in re.findall(r'^#include "([^"]+)"', file.read_text(), re.M)]


def test_every_source_lies_in_a_folder_of_the_table():
    sources = [str(file.relative_to(SRC)) for file in SRC.rglob("*") if file.suffix in (".h", ".cpp", ".cuh")]
    assert sources
    assert [source for source in sources if folder_of(source) is None] == []


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_the_folders_that_it_uses(folder):
    permitted = ALLOWED[folder] | {PUBLIC}
    if any(used.startswith("backends/") for used in permitted):
        permitted.add("backends")
    strays = [
        f"{file.relative_to(ROOT)} includes {name}"
        for file, name in includes_under(SRC / folder)
        if ((SRC / name).exists() or (file.parent / name).exists()) and folder_of(name) not in permitted
    ]
    assert strays == []


def test_public_headers_include_nothing_private():
    assert [name for _, name in includes_under(ROOT / "include") if folder_of(name) != PUBLIC] == []
