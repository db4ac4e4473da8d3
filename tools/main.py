"""The command line of `./dev`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from tools.build import build, python_path
from tools.bundle import bundle
from tools.cross import cross
from tools.demo import demo
from tools.fuzz import fuzz
from tools.lint import format_files, lint_files
from tools.package import install, wheel
from tools.provision import PYTHON
from tools.shell import DevError, say
from tools.testing import run_all_tests


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev",
        description="Builds, tests and packs Cutaway. Each command first installs what it needs into your cache.",
        epilog="CUTAWAY_JOBS limits how many processes run at a time. See docs/development.md.",
    )
    add = parser.add_subparsers(dest="command", required=True, metavar="COMMAND").add_parser
    add("demo", help="build, then compile, run and time an example network")
    add("build", help="build build/bin/cutaway, or the named targets").add_argument("targets", nargs="*")
    add("test", help="run the tests").add_argument("--long", action="store_true", help="add the slow tests")
    add("lint", help="check all files, or the named files and folders").add_argument("paths", nargs="*", type=Path)
    add("format", help="format all files, or the named files and folders").add_argument("paths", nargs="*", type=Path)
    fuzzing = add("fuzz", help="fuzz the readers, or the named ones, under the sanitizers")
    fuzzing.add_argument("harnesses", nargs="*")
    fuzzing.add_argument("--seconds", type=int, default=60, help="for each harness (default: 60)")
    add("python", help="run a Python that has the built package, NumPy, onnx and onnxruntime")
    add("install", help="install the program and the C++ package").add_argument("prefix", type=Path)
    add("wheel", help="build a wheel into dist/").add_argument("--python", default="3.12", metavar="VERSION")
    add("bundle", help="pack the program and its tests, or the named programs").add_argument("targets", nargs="*")
    add("cross", help="test the CPU back end for aarch64, under qemu-user").add_argument("tests", nargs="*")
    return parser


def _run(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] == "python":  # Its options are Python's, not ours.
        python = str(PYTHON.ensure() / "bin" / "python")
        os.execve(python, [python, *arguments[1:]], {**os.environ, "PYTHONPATH": python_path()})
    options = _parser().parse_args(arguments)
    match options.command:
        case "demo":
            demo()
        case "build":
            build(options.targets)
        case "test":
            tally = run_all_tests(options.long)
            print(tally)
            return tally.exit_status
        case "lint":
            lint_files(options.paths)
        case "format":
            format_files(options.paths)
        case "cross":
            cross(options.tests)
        case "fuzz":
            fuzz(options.harnesses, options.seconds)
        case "install":
            install(options.prefix)
        case "bundle" | "wheel":
            archive = bundle(options.targets) if options.command == "bundle" else wheel(options.python)
            say(f"wrote {os.path.relpath(archive)} ({archive.stat().st_size / 2**20:.1f} MiB)")
    return 0


def main(arguments: Sequence[str]) -> int:
    try:
        return _run(arguments)
    except DevError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
