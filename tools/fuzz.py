"""`./dev fuzz`: the harnesses of tests/fuzz under libFuzzer, with the address and undefined-behaviour sanitizers.

Clang compiles only the readers and what they call. The rest is linked from the ordinary build.
"""

import json
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tools.build import BUILD, build, environment_for_tests
from tools.provision import FUZZ, TOOLCHAIN
from tools.shell import ROOT, DevError, capture, job_count, run, say
from tools.tidy import clang_flags

HARNESSES = ("model", "vendor_model", "engine", "report", "array", "shapes", "viewer")

_FOLDER = BUILD / "fuzz"
_INSTRUMENTED = (
    *(f"src/{folder}/" for folder in ("base", "io", "ir", "ops", "evaluate", "onnx", "report", "tensorrt")),
    *(f"src/viewer/{name}.cpp" for name in ("document", "model_json", "statistics", "workspace")),
    *(f"src/analysis/{name}.cpp" for name in ("check", "open_report", "parse", "profiling/onnxruntime_file")),
    "src/engine/engine_file.cpp",
    "tests/fuzz/libfuzzer.cpp",
)
# Our build's objects hide their type information, which the check of virtual calls compares.
_SANITIZERS = ["-fsanitize=address,undefined,fuzzer-no-link", "-fno-sanitize=vptr,function"]
_OPTIONS = ["-O0", "-gline-tables-only", "-fPIC", "-D_GLIBCXX_ASSERTIONS", "-fsanitize-address-outline-instrumentation"]
# With so many counters, the default schedule takes four fifths of the time. Leaks are still sought at the end.
_FOR_SPEED = ["-entropic=0", "-detect_leaks=0", "-print_funcs=0"]
_HEADERS = ("algorithm", "cmath", "functional", "map", "memory", "optional", "set", "span", "unordered_map", "vector")


def fuzz(names: Sequence[str], seconds: int) -> None:
    if unknown := set(names) - set(HARNESSES):
        raise DevError(f"there is no harness {unknown.pop()}; choose from {', '.join(HARNESSES)}")
    program = _build()
    findings = _FOLDER / "findings"
    findings.mkdir(exist_ok=True)
    failed = False
    for name in names or HARNESSES:
        corpus, log = _FOLDER / "corpus" / name, _FOLDER / f"{name}.log"
        corpus.mkdir(parents=True, exist_ok=True)
        say(f"fuzzing {name} for {seconds} s, into {os.path.relpath(log)}")
        limits = [f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=4096", "-malloc_limit_mb=1000000000"]
        options = [*limits, "-max_len=20000", "-len_control=0", *_FOR_SPEED, f"-artifact_prefix={findings}/{name}-"]
        with log.open("w") as output:
            done = subprocess.run([program, *options, corpus], env=_environment(name), stderr=output, check=False)
        failed |= done.returncode != 0 or b"finding: " in log.read_bytes()
    if failed:
        raise DevError(f"the logs have findings, whose inputs are in {os.path.relpath(findings)}")


def _environment(harness: str) -> dict[str, str]:
    return {
        **environment_for_tests(),
        **os.environ,
        "CUTAWAY_HARNESS": harness,
        "CUTAWAY_FINDINGS": str(_FOLDER / "findings"),
        "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=2048:malloc_context_size=4:handle_abort=1",
        "ASAN_SYMBOLIZER_PATH": str(FUZZ.path / "bin" / "llvm-symbolizer"),
    }


def _build() -> Path:
    build(["test_fuzz"])
    _FOLDER.mkdir(exist_ok=True)
    header, ignored = _FOLDER / "headers.h", _FOLDER / "ignored.txt"
    _write(header, "".join(f"#include <{name}>\n" for name in _HEADERS))
    # The standard library's templates are most of the code, and their coverage tells little.
    _write(ignored, "".join(f"fun:{prefix}*\n" for prefix in ("_ZSt", "_ZNSt", "_ZNKSt", "_ZN9__gnu", "_ZNK9__gnu")))
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {os.path.relpath(entry["file"], ROOT): entry["command"] for entry in entries}
    sources = [source for source in commands if source.startswith(_INSTRUMENTED)]
    clang = [str(FUZZ.ensure() / "bin" / "clang"), "--no-default-config", *_SANITIZERS, *_OPTIONS]
    clang.append(f"-fsanitize-coverage-ignorelist={ignored}")
    lines = [
        f"rule compile\n  command = {shlex.join(clang)} $flags -MD -MF $out.d -c $in -o $out",
        "  depfile = $out.d\n  description = $out",
        "rule link\n  command = $linker $in $libraries -o $out\n  description = $out",
        "build headers.pch: compile headers.h",
        f"  flags = {shlex.join(clang_flags('-std=c++20'))} -fpch-instantiate-templates -xc++-header",
    ]
    for source in sources:
        lines.append(f"build {source}.o: compile ../../{source} | headers.pch")
        lines.append(f"  flags = {shlex.join(clang_flags(commands[source]))} -include-pch headers.pch")
    linker, libraries = _link_words()
    ordinary = " ".join(os.path.relpath(word, _FOLDER) for word in libraries if word.startswith(str(BUILD)))
    lines.append(f"build fuzzer: link {' '.join(f'{source}.o' for source in sources)} | {ordinary}")
    lines += [f"  linker = {shlex.join(linker)}", f"  libraries = {shlex.join(libraries)}", ""]
    _write(_FOLDER / "build.ninja", "\n".join(lines))
    run([TOOLCHAIN.path / "bin" / "ninja", "-C", _FOLDER, f"-j{job_count()}"])
    return _FOLDER / "fuzzer"


def _link_words() -> tuple[list[str], list[str]]:
    """How to link with the sanitizers' runtime, and what the test program links, less its tests."""
    command = capture([TOOLCHAIN.path / "bin" / "ninja", "-C", BUILD, "-t", "commands", "-s", "bin/test_fuzz"])
    words = [
        word for word in shlex.split(command) if not word.endswith(("_test.cpp.o", "main.cpp.o", "libfuzzer.cpp.o"))
    ]
    libraries = [str(BUILD / word) for word in words if word.endswith((".o", ".a", ".so")) or ".so." in word]
    linker = [str(FUZZ.path / "bin" / "clang"), "--driver-mode=g++", "--no-default-config", *clang_flags("")[:3]]
    linker += [f"--ld-path={TOOLCHAIN.path / 'bin' / 'mold'}", "-fsanitize=address,undefined,fuzzer"]
    return [*linker, f"-Wl,-rpath,{TOOLCHAIN.path / 'lib'}"], libraries


def _write(path: Path, text: str) -> None:
    """Leaves a file that would not change alone, so that nothing is rebuilt for it."""
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
