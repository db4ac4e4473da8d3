import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import cutaway
from tests.support.models import normal, peer_outputs, write_model
from tests.support.program import run, run_json

NETWORK = """
g (float[n,3,12,12] x) => (float[n,10] y) {
  c1 = Conv<pads=[1,1,1,1]>(x, w1, b1)
  r1 = Relu(c1)
  p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r1)
  c2 = Conv<pads=[1,1,1,1], group=16>(p, w2)
  c3 = Conv<pads=[1,1,1,1]>(c2, w3, b1)
  s = Add(c3, p)
  f = Flatten(s)
  h = Gemm<transB=1>(f, w4, b4)
  y = MatMul(h, w5)
}"""


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def write_network(path, opset=17, **changed):
    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 1, 3, 3), "w3": (16, 16, 3, 3), "w4": (20, 576), "b4": (20,)}
    weights = {name: normal(*shape, seed=seed) / 4 for seed, (name, shape) in enumerate(shapes.items())}
    return write_model(path, NETWORK, opset, **(weights | {"w5": normal(20, 10)} | changed))


@pytest.fixture
def samples(tmp_path):
    folder = tmp_path / "samples"
    folder.mkdir()
    for seed in range(12):
        np.save(folder / f"{seed}.npy", normal(8, 3, 12, 12, seed=seed))
    return folder


def quantize(tmp_path, model, samples, *more):
    return run_json("quantize", model, "--inputs", samples, "-o", tmp_path / "q.onnx", *more)


def run_on(tmp_path, model, x, device):
    np.save(tmp_path / "x.npy", x)
    run("run", model, "--device", device, "--input", tmp_path / "x.npy", "--outputs", tmp_path / "out")
    return np.load(tmp_path / "out/output_0.npy")


@pytest.mark.parametrize(("method", "opset"), [("minmax", 11), ("percentile", 17), ("entropy", 21)])
def test_the_model_is_standard_and_its_reported_error_is_true(tmp_path, samples, method, opset):
    model = write_network(tmp_path / "m.onnx", opset)
    report = quantize(tmp_path, model, samples, "--method", method)
    onnx.checker.check_model(tmp_path / "q.onnx", full_check=True)

    x = normal(64, 3, 12, 12, seed=99)
    exact = run_on(tmp_path, tmp_path / "q.onnx", x, "reference")
    error = distance(exact, peer_outputs(model, x=x)[0])
    assert 1e-3 < error < 0.06
    assert report["outputs"] == [{"name": "y", "relative_error": pytest.approx(error, rel=0.3)}]
    assert [layer["node"] for layer in report["layers"]] == ["c1", "c2", "c3", "h", "y"]
    assert distance(run_on(tmp_path, tmp_path / "q.onnx", x, "cpu"), exact) < error / 4
    # Its own integer kernels saturate on some processors, so its answers are taken without them.
    onnxruntime.InferenceSession(tmp_path / "q.onnx")
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    assert distance(onnxruntime.InferenceSession(tmp_path / "q.onnx", plain).run(None, {"x": x})[0], exact) < error / 4


def test_every_layer_runs_on_an_integer_kernel(tmp_path, samples):
    quantize(tmp_path, write_network(tmp_path / "m.onnx"), samples)
    text = run("bench", tmp_path / "q.onnx", "--device", "cpu", "--layers", "--iterations", 1, "--warmup", 0).stdout
    assert (text.count("int8 gemm"), text.count("int8 depthwise")) == (4, 1)


@pytest.mark.parametrize("method", ["percentile", "entropy"])
def test_a_histogram_ignores_an_outlier(tmp_path, samples, method):
    spiked = normal(8, 3, 12, 12)
    spiked[0, 0, 0, 0] = 60
    np.save(samples / "spiked.npy", spiked)

    def input_scale(name):
        quantize(tmp_path, write_network(tmp_path / "m.onnx"), samples, "--method", name)
        weights = {weight.name: weight for weight in onnx.load(tmp_path / "q.onnx").graph.initializer}
        return onnx.numpy_helper.to_array(weights["x_scale"])

    assert input_scale(method) < input_scale("minmax") / 4


def test_the_worst_layer_can_stay_in_float(tmp_path, samples):
    # The last layer reads only the small features, which the large one leaves few steps for.
    w4, w5 = normal(20, 576) / 4, normal(20, 10)
    w4[0] *= 300
    w5[0] = 0
    model = write_network(tmp_path / "m.onnx", w4=w4, w5=w5)
    everything = quantize(tmp_path, model, samples)
    spared = cutaway.quantize(model, tmp_path / "q.onnx", inputs=samples, keep_worst=1, fp32_nodes=["c1"])
    assert [layer["node"] for layer in spared["layers"] if not layer["quantized"]] == ["c1", "y"]
    assert spared["outputs"][0]["relative_error"] < everything["outputs"][0]["relative_error"] / 5


def test_it_calibrates_on_images_in_folders(tmp_path):
    for seed in range(5):
        (tmp_path / f"images/class{seed}").mkdir(parents=True)
        pixels = np.random.default_rng(seed).integers(0, 256, (20, 30, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"images/class{seed}/a.png")
    report = quantize(
        tmp_path, write_network(tmp_path / "m.onnx"), tmp_path / "images", "--samples", 3, "--mean", "0.5"
    )
    assert report["samples"] == 3
    assert report["outputs"][0]["relative_error"] < 0.05


def test_bad_requests_are_explained_and_write_nothing(tmp_path, samples):
    model = write_network(tmp_path / "m.onnx")
    weightless = write_model(tmp_path / "relu.onnx", "g (float[2] x) => (float[2] y) { y = Relu(x) }")
    (tmp_path / "empty").mkdir()

    def complaint(subject, folder, *more, status=1):
        return run("quantize", subject, "--inputs", folder, "-o", tmp_path / "q.onnx", *more, status=status).stderr

    assert "holds no samples" in complaint(model, tmp_path / "empty")
    assert "cannot list" in complaint(model, tmp_path / "absent")
    assert "no Conv, Gemm or MatMul" in complaint(weightless, samples)
    assert "minmax, percentile or entropy" in complaint(model, samples, "--method", "best", status=2)
    np.save(samples / "flat.npy", normal(5))
    assert "flat.npy" in complaint(model, samples)
    assert not (tmp_path / "q.onnx").exists()
