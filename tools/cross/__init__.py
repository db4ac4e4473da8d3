"""`./dev cross`: compiles the CPU back end for aarch64, and runs its tests under qemu-user."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tools.build import BUILD
from tools.provision import CROSS, CROSS_LIBRARIES, CUDA_HEADERS, TOOLCHAIN
from tools.shell import DevError, capture, job_count, run

_GOOGLETEST = Path("/usr/src/googletest")
_TRIPLE = "aarch64-conda-linux-gnu"


def cross(test_filter: Sequence[str]) -> None:
    emulator = shutil.which("qemu-aarch64")
    if not emulator or not _GOOGLETEST.exists():
        raise DevError(f"this needs qemu-aarch64 and {_GOOGLETEST}: on Debian, install qemu-user and googletest")
    tools, compiler, folder = TOOLCHAIN.ensure() / "bin", CROSS.ensure(), BUILD / "cross"
    definitions = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_MAKE_PROGRAM": tools / "ninja",
        "CMAKE_CXX_COMPILER": compiler / "bin" / f"{_TRIPLE}-g++",
        "CUTAWAY_CUDA_HEADERS": CUDA_HEADERS.ensure(),
        "GOOGLETEST": _GOOGLETEST,
        "LIBRARIES": CROSS_LIBRARIES.ensure(),
        "TOOLCHAIN": TOOLCHAIN.path,
    }
    options = [f"-D{name}={value}" for name, value in definitions.items()]
    capture(
        [tools / "cmake", f"-S{Path(__file__).parent}", f"-B{folder}", "-GNinja", *options],
        {"CXXFLAGS": "", "LDFLAGS": ""},
    )
    run([tools / "ninja", "-C", folder, f"-j{job_count()}"])
    (runtime,) = compiler.glob(f"lib/gcc/{_TRIPLE}/*/libstdc++.so.6")
    processor = ["-cpu", "cortex-a72"]  # Armv8.0, so that nothing newer slips in.
    system = ["-L", str(compiler / _TRIPLE / "sysroot"), "-E", f"LD_LIBRARY_PATH={runtime.parent}"]
    run([emulator, *processor, *system, folder / "test_cpu", f"--gtest_filter={':'.join(test_filter) or '-Slow*'}"])
