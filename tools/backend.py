"""The build back end that pip calls: scikit-build-core, once the toolchain is provisioned."""

import os
import shutil

from scikit_build_core import build as scikit
from scikit_build_core.build import build_sdist

from tools.build import cmake_definitions
from tools.provision import TOOLCHAIN
from tools.rattler_wheel import RATTLER
from tools.shell import job_count

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_wheel", "prepare_metadata_for_build_wheel"]

Settings = dict[str, list[str] | str]


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    return [] if shutil.which("micromamba") else [RATTLER]


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings | None = None) -> str:
    return str(scikit.prepare_metadata_for_build_wheel(metadata_directory, _with_toolchain(config_settings)))


def build_wheel(
    wheel_directory: str, config_settings: Settings | None = None, metadata_directory: str | None = None
) -> str:
    return str(scikit.build_wheel(wheel_directory, _with_toolchain(config_settings), metadata_directory))


def _with_toolchain(config_settings: Settings | None) -> Settings:
    programs = TOOLCHAIN.ensure() / "bin"
    os.environ.update(
        CMAKE_EXECUTABLE=str(programs / "cmake"),
        CMAKE_BUILD_PARALLEL_LEVEL=str(job_count()),
        PATH=f"{programs}{os.pathsep}{os.environ.get('PATH', '')}",
        CXXFLAGS="",
        LDFLAGS="",
    )
    settings: Settings = {f"cmake.define.{name}": value for name, value in cmake_definitions().items()}
    return settings | (config_settings or {})
