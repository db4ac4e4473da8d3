"""Installs conda-forge packages into prefixes in the user's cache, which all checkouts share."""

import hashlib
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.rattler_wheel import ensure_rattler
from tools.shell import CACHE, ROOT, DevError, capture, locked, say

_CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
TRIPLE = f"{platform.machine()}-conda-linux-gnu"


@dataclass(frozen=True)
class Prefix:
    """One package list. Its folder is named by the list's hash, so a changed list gets a fresh one."""

    name: str
    package_list: Path
    with_dependencies: bool = True
    more_specs: tuple[str, ...] = ()
    machine: str = platform.machine()

    @property
    def conda_platform(self) -> str:
        if platform.system() != "Linux" or self.machine not in _CONDA_PLATFORMS:
            raise DevError("Cutaway builds on Linux, for x86-64 or aarch64; on Windows, use WSL2")
        return _CONDA_PLATFORMS[self.machine]

    @property
    def specs(self) -> list[str]:
        """A list names x86-64's packages, such as gxx_linux-64. Another machine gets its own."""
        text = self.package_list.read_text().replace("_linux-64", f"_{self.conda_platform}")
        lines = (line.partition("#")[0].strip() for line in text.splitlines())
        return [line.removeprefix("- ") for line in lines if line.startswith("- ")] + list(self.more_specs)

    @property
    def path(self) -> Path:
        digest = hashlib.sha256("\n".join(self.specs).encode()).hexdigest()
        return CACHE / f"{self.name}-{digest[:12]}"

    def ensure(self) -> Path:
        """Installs the packages unless they are there, and returns the folder."""
        path = self.path
        complete = path / ".complete"
        if complete.exists():
            return path
        with locked(path.with_suffix(".lock")):
            if not complete.exists():
                say(f"installing {self.package_list.relative_to(ROOT)} from conda-forge into {path}")
                shutil.rmtree(path, ignore_errors=True)  # What an interrupted attempt left.
                install = _install_with_micromamba if shutil.which("micromamba") else _install_with_rattler
                install(self)
                complete.touch()
        return path


_LISTS = ROOT / "tools" / "environments"
TOOLCHAIN = Prefix("toolchain", ROOT / "environment.yml")
CUDA_HEADERS = Prefix("cuda-headers", _LISTS / "cuda-headers.yml", with_dependencies=False)
NVRTC = Prefix("nvrtc", _LISTS / "nvrtc.yml", with_dependencies=False)
PYTHON = Prefix("python", _LISTS / "python.yml")
LINT = Prefix("lint", _LISTS / "lint.yml")
FUZZ = Prefix("fuzz", _LISTS / "fuzz.yml")
PEERS = Prefix("peers", _LISTS / "peers.yml")
CROSS = Prefix("cross", _LISTS / "cross.yml")
CROSS_LIBRARIES = Prefix("cross-libraries", _LISTS / "cross-libraries.yml", with_dependencies=False, machine="aarch64")


def wheel_python(version: str) -> Prefix:
    return Prefix("wheel", _LISTS / "wheel.yml", more_specs=(f"python={version}",))


def toolchain_program(name: str) -> Path:
    """The toolchain's `g++`, `nm`, `strip` and so on."""
    return TOOLCHAIN.ensure() / "bin" / f"{TRIPLE}-{name}"


def _install_with_micromamba(prefix: Prefix) -> None:
    options = ["--yes", "--prefix", str(prefix.path), "--override-channels", "--channel", "conda-forge"]
    options += ["--platform", prefix.conda_platform]
    if prefix.with_dependencies:
        capture(["micromamba", "create", *options, *prefix.specs])
        return
    # --no-deps still solves, and these packages' dependencies conflict, so each takes a call of its own.
    for index, spec in enumerate(prefix.specs):
        capture(["micromamba", "install" if index else "create", "--no-deps", *options, spec])


def _install_with_rattler(prefix: Prefix) -> None:
    options = [f"--platform={prefix.conda_platform}", *([] if prefix.with_dependencies else ["--no-deps"])]
    script = ROOT / "tools" / "rattler_install.py"
    capture([sys.executable, script, *options, prefix.path, *prefix.specs], {"PYTHONPATH": str(ensure_rattler())})
