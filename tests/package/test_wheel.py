"""The package as pip installs it."""

import itertools
import json
import shutil
import subprocess

import pytest

from tests.package.environments import SCRIPTS, Environment
from tests.support.docs import examples
from tests.support.program import has_gpu
from tools.provision import PEERS
from tools.shell import ROOT, project_files

MAIN_JOB = """
import importlib.metadata, sys, cutaway
assert "numpy" not in sys.modules and importlib.metadata.version("cutaway") == cutaway.__version__
import numpy
print(cutaway.load("model.engine").run(numpy.zeros((5, 3, 32, 32), "float32"))["output"].shape)
"""
LIBRARIES = ["cutaway", "torch", "onnx", "onnxruntime"]


def does_the_main_job(environment, model):
    environment.run(environment.cutaway, "build", model, "-o", "model.engine", "--tune", 0)
    assert environment.run(environment.python, "-c", MAIN_JOB) == "(5, 10)\n"


def test_the_wheel_is_small_and_does_the_main_job(wheel, model_gn, tmp_path):
    assert wheel.stat().st_size < 40e6
    environment = Environment(tmp_path, wheel)
    does_the_main_job(environment, model_gn)
    for binary in (tmp_path / "venv").glob("lib/*/site-packages/cutaway/**/*.so*"):
        assert "cutaway-dev" not in environment.run("ldd", binary)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["folder", "git"])
def test_pip_builds_it_from_source(kind, model_gn, tmp_path):
    source = tmp_path / "source"
    for file in project_files():
        (source / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, source / file.relative_to(ROOT))
    if kind == "git":
        for words in ("init", "add .", "-c user.name=test -c user.email=test@invalid commit -m source"):
            subprocess.run(["git", "-C", source, *words.split()], capture_output=True, check=True)
    environment = Environment(tmp_path, source if kind == "folder" else f"git+{source.as_uri()}")
    shutil.rmtree(source)
    does_the_main_job(environment, model_gn)


@pytest.mark.slow
def test_the_cuda_extra_is_found_with_no_variable(wheel, tmp_path):
    environment = Environment(tmp_path, f"{wheel}[cuda]")
    libraries = json.loads(environment.run(environment.cutaway, "doctor", "--json"))["libraries"]
    assert [library["name"] for library in libraries if not library["path"]] in ([], ["driver"])


@pytest.fixture(scope="module")
def beside_peers(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("peers"), wheel, "onnx", "onnxruntime", beside=PEERS.ensure())


def import_orders():
    """Every order in the long run. CI has Cutaway first, last, and both before and after each of the others."""
    quick = [LIBRARIES, LIBRARIES[::-1], ["torch", "cutaway", "onnxruntime", "onnx"]]
    for order in map(list, itertools.permutations(LIBRARIES)):
        yield pytest.param(order, id="-".join(order), marks=() if order in quick else pytest.mark.slow)


@pytest.mark.parametrize("order", list(import_orders()))
def test_it_shares_a_process_with_its_peers(beside_peers, model_gn, order):
    beside_peers.run(beside_peers.python, SCRIPTS / "with_peers.py", model_gn, *order)


def test_pytorch_tensors(beside_peers):
    assert "work on cpu" in beside_peers.run(beside_peers.python, SCRIPTS / "with_torch.py", "cpu")


def test_the_manuals_pytorch_example(beside_peers, model_gn):
    shutil.copy(model_gn, beside_peers.folder)
    (example,) = (block for block in examples("docs/python.md", "python") if "import torch" in block)
    beside_peers.run(beside_peers.python, "-c", example, CUDA_VISIBLE_DEVICES="")


@pytest.mark.slow
def test_pytorch_tensors_on_the_gpu(wheel, tmp_path):
    if not has_gpu():
        pytest.skip("no GPU")
    environment = Environment(tmp_path, wheel, "torch", "onnx")
    assert "work on cuda" in environment.run(environment.python, SCRIPTS / "with_torch.py", "cuda")
