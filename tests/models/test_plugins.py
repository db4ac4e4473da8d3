import subprocess
import sys

import numpy as np
import pytest

import cutaway
from tests.support.models import normal, parse_model, write_model
from tests.support.program import ROOT, has_gpu, run, run_json
from tools.build import environment_for_tests

EXAMPLES = ROOT / "examples" / "plugins"
GRAPH = (
    "main (float[n] x) => (float[n] y) { a = Neg(x)  [mine] b = acme.ScaledSquare <factor = 0.5> (a)  y = Add(b, x) }"
)


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    compile_c = [
        environment_for_tests()["CUTAWAY_HOST_CXX"],
        "-x",
        "c",
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        f"-I{ROOT}/include",
    ]
    subprocess.run([*compile_c, EXAMPLES / "scaled_square.c", "-o", folder / "library", "-ldl", "-pthread"], check=True)
    subprocess.run([sys.executable, EXAMPLES / "as_function.py", folder / "function.onnx"], check=True)
    return folder


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("kind", ["library", "function.onnx"])
def test_an_example_plugin_runs_from_an_engine_file_at_a_new_size(plugins, kind, device, tmp_path):
    if device == "cuda" and not has_gpu():
        pytest.skip("no GPU")
    model = write_model(tmp_path / "model.onnx", GRAPH)
    run("build", model, "-o", tmp_path / "engine", "--device", device, "--plugin", plugins / kind)
    x = normal(1000)
    np.save(tmp_path / "input_0.npy", x)
    run(
        "run", tmp_path / "engine", "--inputs", tmp_path, "--outputs", tmp_path, env={"CUTAWAY_PLUGINS": plugins / kind}
    )
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), 0.5 * x * x + x, atol=1e-6)
    assert "plug-in" in run("run", tmp_path / "engine", status=1).stderr


def test_a_shape_rule_reports_its_fault_at_the_node(plugins, tmp_path):
    model = write_model(tmp_path / "model.onnx", GRAPH.replace("float[n]", "int32[3]"))
    (fault,) = run_json("check", model, "--plugin", plugins / "library", status=1)["diagnostics"]
    assert fault["node"] == "mine"
    assert "it takes float32" in fault["message"]


def test_files_that_are_no_plugins_are_named(tmp_path):
    model = write_model(tmp_path / "model.onnx", GRAPH)
    assert "without functions" in run("check", model, "--plugin", model, status=1).stdout
    (library,) = (ROOT / "build" / "python" / "cutaway").glob("*.so")
    assert "plug-in" in run("check", model, "--plugin", library, status=1).stdout


def test_the_python_example_prints_its_result():
    done = subprocess.run([sys.executable, EXAMPLES / "in_python.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "[0.5 2.  4.5]\n"


def test_a_callable_gets_attributes_and_may_give_several_outputs_of_new_sizes():
    def extend(x, missing, tail, word):
        assert (missing, word) == (None, "hello")
        return [np.append(x, tail), x.argmax()]

    def infer(x, missing, tail, word):
        return [(x.dtype, (x.size + len(tail),)), (np.int64, ())]

    cutaway.register_operator("acme", "Extend", run=extend, infer=infer)
    graph = """main (float[n] x) => (float[?] y, int64 at) {
        e, at = acme.Extend <tail = [7, 8], word = "hello"> (x, "")  y = Neg(e) }"""
    engine = cutaway.build(parse_model(graph).SerializeToString(), device="cpu")
    for x in ([1, 3, 2], [5]):
        outputs = engine.run([np.array(x, np.float32)])
        assert (list(-outputs["y"]), outputs["at"]) == ([*x, 7, 8], np.argmax(x))


def test_what_a_callable_raises_comes_out_of_the_run():
    cutaway.register_operator("acme", "Short", run=lambda x: x[1:], infer=lambda x: (x.dtype, x.shape))
    model = parse_model("main (float[2] x) => (float[2] y) { y = acme.Short(x) }")
    with pytest.raises(cutaway.Error, match=r"`run` gave the shape \(1,\)"):
        cutaway.build(model.SerializeToString(), device="cpu").run([normal(2)])
