"""`cutaway edit`. ONNX Runtime, not our own engine, is the judge of each result."""

import os
import threading

import numpy as np
import onnx
import pytest
from onnx.external_data_helper import uses_external_data

import cutaway
from tests.support.models import assert_close, normal, parse_model, peer_outputs, write_model
from tests.support.program import run, run_json

CNN = """cnn (float[1,3,8,8] x) => (float[1,10] y) <int64[2] flat = {1, -1}> {
  c = Conv(x, w)
  r = Relu(c)
  p = GlobalAveragePool(r)
  f = Reshape(p, flat)
  y = Gemm(f, fc)
}"""


@pytest.fixture
def cnn(tmp_path):
    return write_model(tmp_path / "cnn.onnx", CNN, w=normal(32, 3, 3, 3), fc=normal(32, 10))


def edited(path, *words):
    """The result's path, once ONNX's own checker has passed it."""
    result = path.with_name("edited.onnx")
    assert run_json("edit", path, "-o", result, *words)["relative_error"] is not None
    onnx.checker.check_model(result, full_check=True)
    return result


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def sizes(value):
    return [size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim]


def assert_same_answers(a, b, **inputs):
    for actual, expected in zip(peer_outputs(b, **inputs), peer_outputs(a, **inputs), strict=True):
        assert_close(actual, expected)


def test_extracts_the_part_between_two_tensors(cnn):
    part = edited(cnn, "--extract-from", "c", "--extract-to", "p")
    assert operators(part) == ["Relu", "GlobalAveragePool"]
    assert not onnx.load(part).graph.initializer
    c = normal(1, 32, 6, 6)
    assert_close(peer_outputs(part, c=c)[0], np.maximum(c, 0).mean((2, 3), keepdims=True))


def test_adds_and_removes_outputs(cnn):
    graph = onnx.load(edited(cnn, "--add-output", "r", "--remove-output", "y", "--prune")).graph
    assert [(output.name, sizes(output)) for output in graph.output] == [("r", [1, 32, 6, 6])]
    assert [weight.name for weight in graph.initializer] == ["w"]


@pytest.mark.parametrize(
    ("words", "status", "mentions"),
    [
        (["--add-output", "fl"], 1, "no tensor `fl`"),
        (["--remove-output", "y"], 1, "no outputs"),
        (["--extract-from", "f", "--extract-to", "r"], 1, "depends on `f`"),
        (["--shapes", "x:2x3x8x8"], 1, "--dynamic-batch"),
        (["--opset", "99"], 2, "opset 99"),
        (["--fp16", "--tolerance", "1e-9"], 1, "would change the output `y`"),
        ([], 2, "no edit"),
    ],
)
def test_a_refused_edit_says_why_and_writes_nothing(cnn, words, status, mentions):
    before = cnn.read_bytes()
    assert mentions in run("edit", cnn, "-o", cnn, *words, status=status).stderr
    assert cnn.read_bytes() == before
    assert [path.name for path in cnn.parent.iterdir()] == [cnn.name]


@pytest.mark.parametrize(
    "body",
    [
        "<int64[2] s = {1, -1}> { y = Reshape(x, s) }",
        "<int64[4] s = {1, 4, 2, 3}> { y = Reshape(x, s) }",
        # Heads and batch merge and part again, and the batch is not always first.
        """<int64[3] s = {4, 2, 3}, int64[2] m = {4, 6}, int64[3] b = {4, 1, 6}> {
          t = Transpose<perm = [1, 0, 2]>(x)  h = Reshape(t, s)  e = Softmax(h)  f = Reshape(e, m)
          g = Reshape(f, b)  y = Transpose<perm = [1, 0, 2]>(g) }""",
        """<int64[4] s = {4, 1, 2, 3}, int64[2] m = {4, 6}, int64[3] b = {4, 1, 6}> {
          t = Transpose<perm = [1, 0, 2]>(x)  h = Reshape(t, s)  f = Reshape(h, m)  e = Softmax(f)
          g = Reshape(e, b)  y = Transpose<perm = [1, 0, 2]>(g) }""",
        "<float[1,1,6] token = {1, 2, 3, 4, 5, 6}> { y = Concat<axis = 1>(token, x) }",
    ],
)
def test_a_dynamic_batch_treats_each_item_as_the_original_does(tmp_path, body):
    model = write_model(tmp_path / "m.onnx", f"m (float[1,4,6] x) => (float[] y) {body}")
    x = normal(3, 4, 6)
    expected = np.concatenate([peer_outputs(model, x=item[None])[0] for item in x])
    assert_close(peer_outputs(edited(model, "--dynamic-batch"), x=x)[0], expected)


@pytest.mark.parametrize("order", [(1, 0, 2), (1, 2, 0)])
def test_a_dynamic_batch_need_not_come_first_in_an_output(tmp_path, order):
    graph = f"m (float[1,4,6] x) => (float[] y) {{ y = Transpose<perm = {list(order)}>(x) }}"
    x = normal(3, 4, 6)
    result = edited(write_model(tmp_path / "m.onnx", graph), "--dynamic-batch")
    assert_close(peer_outputs(result, x=x)[0], x.transpose(order))


def test_a_batch_whose_items_would_mix_stays_fixed(tmp_path):
    model = write_model(tmp_path / "m.onnx", "m (float[1,6] x) => (float[] y) { y = Softmax<axis = 0>(x) }")
    said = run("edit", model, "--dynamic-batch", "-o", tmp_path / "out", status=1).stderr
    assert "answers-differ" in said and "export it again" in said


def test_an_axis_keeps_its_name_whatever_letters_that_has(tmp_path):
    model = parse_model("m (float[n,4] x) => (float[n,4] y) { r = Relu(x)  y = Neg(r) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name = "DynamicDimension.0"
    onnx.save(model, tmp_path / "m.onnx")
    result = edited(tmp_path / "m.onnx", "--extract-to", "r")
    assert onnx.load(result).graph.output[0].type.tensor_type.shape.dim[0].dim_param == name
    assert cutaway.Network(result).inputs[0].size_names == (name, "")
    assert run_json("build", result, "-o", tmp_path / "engine", "--tune", 0)["inputs"][0]["shape"] == [name, 4]
    assert run_json("inspect", result)["inputs"][0]["shape"][0] == name


def test_changes_a_fixed_batch(cnn):
    graph = onnx.load(edited(cnn, "--dynamic-batch", "--shapes", "x:5x3x8x8")).graph
    assert (sizes(graph.input[0]), sizes(graph.output[0])) == ([5, 3, 8, 8], [5, 10])


def test_fixed_sizes_let_shape_arithmetic_fold(model_gn, tmp_path):
    result = tmp_path / "fixed.onnx"
    run("edit", model_gn, "-o", result, "--shapes", "input:2x3x32x32", "--fold")
    assert "Shape" in operators(model_gn)
    assert not {"Shape", "Constant", "Gather", "Concat", "Unsqueeze"} & set(operators(result))
    assert_same_answers(model_gn, result, input=normal(2, 3, 32, 32))


def test_folds_large_constants_and_known_branches_but_not_quantised_weights(tmp_path):
    graph = """m (float[2,40] x) => (float[2,40] y) <bool yes = {1}, float scale = {0.1}> {
      t = Transpose(w)
      a = MatMul(x, t)
      d = DequantizeLinear(q, scale)
      b = MatMul(a, d)
      y = If(yes) <then_branch = t () => (float[2,40] u) { u = Relu(b) },
                   else_branch = e () => (float[2,40] v) { v = Neg(b) }>
    }"""
    model = write_model(tmp_path / "m.onnx", graph, w=normal(40, 40), q=(normal(40, 40) * 9).astype(np.int8))
    result = edited(model, "--fold")
    assert operators(result) == ["MatMul", "DequantizeLinear", "MatMul", "Relu", "Identity"]
    assert_same_answers(model, result, x=normal(2, 40))


def test_sorts_nodes(tmp_path):
    model = write_model(tmp_path / "m.onnx", "m (float[2] x) => (float[2] y) { y = Neg(r)  r = Relu(x) }")
    assert operators(edited(model, "--sort")) == ["Relu", "Neg"]


@pytest.mark.parametrize(("before", "after"), [(11, 18), (20, 13), (17, 21)])
def test_changes_the_opset(tmp_path, before, after):
    bodies = {
        11: """u = Unsqueeze<axes = [0]>(x)  [named] s = Softmax<axis = 1>(u)
                 y = ReduceMean<axes = [0], keepdims = 0>(s)""",
        17: "n = LayerNormalization(x, w)  m = ReduceMax<axes = [0]>(n)  y = Add(n, m)",
        20: """n = LayerNormalization(x, w)  g = Gelu(n)  a = Constant<value = int64[1] {0}>()  m = ReduceMean(g, a)
               p, q = Split<axis = 1, num_outputs = 2>(g)  c = Concat<axis = 1>(q, p)
               s = Shape<start = 1>(x)  e = Expand(m, s)  y = Add(c, e)""",
    }
    graph = f"m (float[3,4] x) => (float[3,4] y) {{ {bodies[before]} }}"
    model = write_model(tmp_path / "m.onnx", graph, before, w=normal(4))
    result = edited(model, "--opset", after)
    assert onnx.load(result).opset_import[0].version == after
    assert_same_answers(model, result, x=normal(3, 4))


def test_fp16_halves_the_weights_and_keeps_the_interface(cnn):
    result = edited(cnn, "--fp16", "--fp32-node", "y")
    types = {weight.name: weight.data_type for weight in onnx.load(result).graph.initializer}
    assert (types["w"], types["fc"]) == (onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT)
    x = normal(1, 3, 8, 8)
    (actual,), (expected,) = peer_outputs(result, x=x), peer_outputs(cnn, x=x)
    assert actual.dtype == np.float32
    assert np.linalg.norm(actual - expected) < 5e-3 * np.linalg.norm(expected)


def test_fp16_keeps_masks_finite_and_scales_in_fp32(tmp_path):
    graph = """m (float[1,1,2,2] x) => (float[1,1,4,4] y) <float[4] s = {1, 1, 2, 2}, float[2] mask = {0, -3e38}> {
      a = Add(x, mask)  p = Softmax(a)  y = Resize(p, "", s)
    }"""
    model = write_model(tmp_path / "m.onnx", graph)
    weights = {w.name: onnx.numpy_helper.to_array(w) for w in onnx.load(edited(model, "--fp16")).graph.initializer}
    assert weights["mask"].tolist() == [0, -65504]
    assert weights["s"].dtype == np.float32


def test_what_is_not_edited_stays_byte_for_byte(tmp_path):
    model = parse_model(CNN, w=normal(32, 3, 3, 3), fc=normal(32, 10))
    model.doc_string = "notes"
    model.metadata_props.add(key="author", value="me")
    model.graph.node[0].metadata_props.add(key="layer", value="stem")
    model.functions.append(
        onnx.parser.parse_function('<domain: "acme", opset_import: ["" : 17]> F (a) => (b) { b = Neg(a) }')
    )
    for message in (model, model.graph.node[1], model.graph.initializer[1]):
        message.MergeFromString(b"\xf8\x3f\x07")  # Field 1023, which ONNX does not have.
    onnx.save(model, tmp_path / "m.onnx")
    run("edit", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", "--add-output", "r")
    result = onnx.load(tmp_path / "out.onnx")
    del result.graph.output[1]
    assert result.SerializeToString() == model.SerializeToString()


@pytest.mark.parametrize("words", [["--add-output", "r"], ["--fp16"]])
@pytest.mark.parametrize("output", ["m.onnx", "other.onnx", "far/m.onnx"])
def test_external_weights_stay_external_and_the_original_stays_whole(cnn, tmp_path, output, words):
    model, x = tmp_path / "m.onnx", normal(1, 3, 8, 8)
    onnx.save(onnx.load(cnn), model, save_as_external_data=True, location="other.onnx.data")
    (tmp_path / "far").mkdir()
    run("edit", model, "-o", tmp_path / output, *words)
    weights = {w.name: w for w in onnx.load(tmp_path / output, load_external_data=False).graph.initializer}
    assert uses_external_data(weights["w"])
    for path in (model, tmp_path / output):
        np.testing.assert_allclose(peer_outputs(path, x=x)[0], peer_outputs(cnn, x=x)[0], atol=0.05)


def test_a_model_that_cannot_run_is_edited_with_a_warning(tmp_path):
    graph = "m (float[2] x) => (float[2] y) { dead = Relu(x)  y = acme.Magic(x) }"
    result = run_json("edit", write_model(tmp_path / "m.onnx", graph), "-o", tmp_path / "out.onnx", "--prune")
    assert [finding["code"] for finding in result["diagnostics"]] == ["not-verified"]
    assert operators(tmp_path / "out.onnx") == ["Magic"]


def test_expands_what_an_older_tensorrt_refuses(tmp_path):
    graph = "m (float[n,4,6] x) => (float[n,4,6] y) { l = LayerNormalization(x, w, b)  g = Gelu(l)  y = Mish(g) }"
    model = write_model(tmp_path / "m.onnx", graph, 20, w=normal(6), b=normal(6, seed=1))
    run("check", model, "--target", "tensorrt:8.5", status=1)
    result = edited(model, "--fix-for", "tensorrt:8.5")
    run("check", result, "--target", "tensorrt:8.5")
    assert_same_answers(model, result, x=normal(2, 4, 6))
    assert "LayerNormalization" in operators(edited(model, "--fix-for", "tensorrt:8.6"))


def test_reports_what_no_rewrite_mends(tmp_path):
    model = write_model(tmp_path / "m.onnx", "m (float[3,3] x) => (float y) { y = Det(x) }")
    result = run_json("edit", model, "-o", tmp_path / "out.onnx", "--fix-for", "jetpack:6.2")
    assert (result["changes"], result["diagnostics"][0]["code"]) == ([], "tensorrt-operator")


@pytest.mark.parametrize(("size", "steps"), [(8, 1), (16, 2)])
def test_global_pooling_moves_onto_the_dla(tmp_path, size, steps):
    graph = CNN.replace("8,8", f"{size},{size}")
    model = write_model(tmp_path / "m.onnx", graph, w=normal(32, 3, 3, 3), fc=normal(32, 10))
    result = edited(model, "--fix-for", "dla:orin")
    assert operators(result).count("AveragePool") == steps
    assert [len(run_json("check", path, "--dla", "orin")["dla"]["subgraphs"]) for path in (model, result)] == [2, 1]
    assert_same_answers(model, result, x=normal(1, 3, size, size))


def test_gathers_booleans_as_integers_for_tensorrt_8_2(tmp_path):
    graph = """m (float[2,3] x) => (bool[2,2] y) <float z = {0}, int64[2] i = {2, 0}> {
      b = Less(x, z)  y = Gather<axis = 1>(b, i)
    }"""
    result = edited(write_model(tmp_path / "m.onnx", graph, 13), "--fix-for", "tensorrt:8.2")
    run("check", result, "--target", "tensorrt:8.2")
    assert peer_outputs(result, x=np.float32([[1, 1, -1], [-1, 1, 1]]))[0].tolist() == [[True, False], [False, True]]


def test_fp16_keeps_the_squares_of_a_norm_in_fp32(tmp_path):
    graph = """m (float[2,128] x) => (float[2,128] y) <float two = {2}, float epsilon = {1e-6}> {
      h = MatMul(x, w)  p = Pow(h, two)  m = ReduceMean<axes = [-1]>(p)  a = Add(m, epsilon)  s = Sqrt(a)  y = Div(h, s)
    }"""
    model = write_model(tmp_path / "m.onnx", graph, w=normal(128, 128) * 100)
    x = normal(2, 128, seed=1)
    np.testing.assert_allclose(peer_outputs(edited(model, "--fp16"), x=x)[0], peer_outputs(model, x=x)[0], atol=1e-2)


def test_a_pipe_is_written_to_and_never_replaced(cnn, tmp_path):
    model, pipe = tmp_path / "m.onnx", tmp_path / "pipe"
    onnx.save(onnx.load(cnn), model, save_as_external_data=True)
    os.mkfifo(pipe)
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    assert run_json("edit", model, "-o", pipe, "--sort")["files"] == [str(pipe)]
    reader.join()
    assert pipe.is_fifo()
    assert onnx.load_from_string(received[0]).graph == onnx.load(cnn).graph

    os.mkfifo(tmp_path / "out.onnx.data")
    assert "not a regular file" in run("edit", model, "-o", tmp_path / "out.onnx", "--sort", status=3).stderr
    assert (tmp_path / "out.onnx.data").is_fifo()
