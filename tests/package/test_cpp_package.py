"""The C++ package, used from outside the checkout."""

import shutil
import subprocess

import numpy as np
import pytest

from tests.support.models import peer_outputs
from tools.package import install
from tools.provision import TOOLCHAIN, toolchain_program
from tools.shell import ROOT, capture


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    install(folder / "first place")
    return (folder / "first place").rename(folder / "moved")


@pytest.fixture(scope="module")
def example(prefix, tmp_path_factory):
    """Built with the system's own compiler where there is one, whose standard library is not ours."""
    folder = shutil.copytree(ROOT / "examples" / "cpp", tmp_path_factory.mktemp("user") / "example")
    programs = TOOLCHAIN.path / "bin"
    options = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_CXX_COMPILER={shutil.which('c++') or toolchain_program('g++')}",
    ]
    capture(
        [
            programs / "cmake",
            folder,
            "-B",
            folder / "build",
            "-GNinja",
            f"-DCMAKE_MAKE_PROGRAM={programs / 'ninja'}",
            *options,
        ]
    )
    capture([programs / "cmake", "--build", folder / "build"])
    return folder / "build" / "classify"


def test_the_example_gives_the_right_scores(example, model_gn, tmp_path):
    scores = [float(line) for line in capture([example, model_gn, tmp_path / "engine"]).split()]
    (expected,) = peer_outputs(model_gn, input=np.full((1, 3, 32, 32), 0.5, np.float32))
    np.testing.assert_allclose(scores, expected[0], rtol=1e-3, atol=1e-4)


def test_an_error_reaches_the_example(example):
    done = subprocess.run([example, "absent.onnx", "engine"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.partition(":")[0]) == (1, "error[cannot-read]")


def test_the_library_exports_only_the_public_api(prefix):
    symbols = capture(
        [toolchain_program("nm"), "-DCj", "--defined-only", prefix / "lib" / "libcutaway.so"]
    ).splitlines()
    assert symbols
    assert [symbol for symbol in symbols if "cutaway::v1::" not in symbol] == []
    assert capture([prefix / "bin" / "cutaway", "--version"]).startswith("cutaway ")
