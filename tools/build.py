"""Configures and runs CMake with the provisioned toolchain."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from tools.provision import CUDA_HEADERS, NVRTC, PYTHON, TOOLCHAIN, toolchain_program
from tools.shell import CACHE, ROOT, capture, job_count, locked, run

BUILD = ROOT / "build"


def build(targets: Sequence[str] = (), sanitizer: str = "") -> Path:
    """Builds `targets`, or else all but the tests, and returns the build folder. Each sanitizer has its own."""
    folder = BUILD / f"sanitize-{sanitizer}" if sanitizer else BUILD
    with locked(folder / "dev.lock"):
        configure(folder, sanitizer)
        if any(target.startswith("test") for target in targets):
            _write_test_environment(folder)
        run([TOOLCHAIN.path / "bin" / "ninja", "-C", folder, f"-j{job_count()}", *targets])
    return folder


def configure(folder: Path, sanitizer: str = "") -> None:
    """Quietly brings the build files, and compile_commands.json, up to date."""
    toolchain = TOOLCHAIN.ensure()
    python = PYTHON.ensure() / "bin" / "python"
    definitions = cmake_definitions() | {"CUTAWAY_SANITIZER": sanitizer, "Python_EXECUTABLE": str(python)}
    options = [f"-S{ROOT}", f"-B{folder}", "-GNinja", *(f"-D{name}={value}" for name, value in definitions.items())]
    stamp = folder / "dev-options.txt"
    if stamp.exists() and stamp.read_text().splitlines() == options:
        capture([toolchain / "bin" / "ninja", "-C", folder, "build.ninja"])
        return
    # Flags that an activated conda environment exports would otherwise leak into the build.
    capture([toolchain / "bin" / "cmake", "--fresh", *options], {"CXXFLAGS": "", "LDFLAGS": ""})
    stamp.write_text("\n".join(options))


def cmake_definitions() -> dict[str, str]:
    """What makes CMake use the provisioned toolchain."""
    toolchain = TOOLCHAIN.ensure()
    use_mold = f"-B{toolchain / 'libexec' / 'mold'}"
    return {
        "CMAKE_MAKE_PROGRAM": str(toolchain / "bin" / "ninja"),
        "CMAKE_CXX_COMPILER": str(toolchain_program("g++")),
        "CMAKE_CXX_COMPILER_LAUNCHER": ";".join(_compiler_launcher()),
        **{f"CMAKE_{kind}_LINKER_FLAGS": use_mold for kind in ("EXE", "MODULE", "SHARED")},
        "CMAKE_PREFIX_PATH": str(toolchain),
        "CUTAWAY_CUDA_HEADERS": str(CUDA_HEADERS.ensure()),
    }


def _compiler_launcher() -> list[str]:
    """ccache, set up so that a checkout in another folder hits the same entries."""
    ccache = [
        str(TOOLCHAIN.path / "bin" / "ccache"),
        f"cache_dir={CACHE / 'ccache'}",
        f"base_dir={ROOT}",
        "hash_dir=false",
        "depend_mode=true",
        "sloppiness=include_file_mtime,include_file_ctime,pch_defines,time_macros",
    ]
    if not shutil.which("flock"):
        return ccache
    locks = CACHE / "compile-locks"
    locks.mkdir(parents=True, exist_ok=True)
    return [str(ROOT / "tools" / "compile-in-turn"), str(locks), *ccache]


def python_path() -> str:
    """A PYTHONPATH with the built package on it."""
    return os.pathsep.join(filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")]))


def environment_for_tests() -> dict[str, str]:
    """Where tests find what is not compiled into them."""
    (onnx_data,) = PYTHON.ensure().glob("lib/python3.??/site-packages/onnx/backend/test/data")
    return {
        "CUTAWAY_SOURCE_DIR": str(ROOT),
        "CUTAWAY_CUDA_PATH": str(NVRTC.ensure() / "lib"),
        "CUTAWAY_HOST_CXX": str(toolchain_program("g++")),
        "CUTAWAY_ONNX_TEST_DATA": str(onnx_data),
    }


def _write_test_environment(folder: Path) -> None:
    """tests/main.cpp reads this file, so that a test program also works when it is started by hand."""
    lines = (f"{name}={value}\n" for name, value in environment_for_tests().items())
    (folder / "test.env").write_text("".join(lines))


def program_of_test(source: Path) -> str | None:
    """The test program that a file under tests/ belongs to, by the rule in tests/CMakeLists.txt."""
    folders = source.relative_to(ROOT / "tests").parts[:-1]
    name = folders[1] if folders[0] == "backends" and len(folders) > 1 else folders[0]
    return None if name == "support" else f"test_{name}"
