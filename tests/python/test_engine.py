"""Building and running from Python."""

import logging
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest

import cutaway
from tests.support.models import assert_close, normal, parse_model, peer_outputs

TWO_BY_TWO = (
    "g (float[n,3] a, float[n,3] b) => (float[n,3] less, float[n,3] more) { less = Sub(a, b) more = Add(a, b) }"
)
A, B = normal(4, 3), normal(4, 3, seed=1)


@pytest.fixture(scope="module")
def engine():
    return cutaway.build(parse_model(TWO_BY_TWO))


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes(), onnx.load, cutaway.Network])
def test_a_model_comes_in_any_form(model_gn, form):
    x = normal(2, 3, 32, 32)
    outputs = cutaway.build(form(model_gn), tuning_seconds=0).run({"input": x})
    assert_close(outputs["output"], peer_outputs(model_gn, input=x)[0])


def test_a_network_lists_its_layers_and_tensors(model_gn):
    network = cutaway.Network(model_gn)
    assert [(layer.name, layer.type) for layer in network.layers] == [
        (node.name, node.op_type) for node in onnx.load(model_gn).graph.node
    ]
    assert network.inputs == [cutaway.TensorInfo("input", "float32", (-1, 3, 32, 32), ("batch_size", "", "", ""))]
    assert network.tensors[network.layers[0].outputs[0]].shape == (-1, 64, 16, 16)
    assert network.tensors["linear.weight"].shape == (10, 512)
    assert [tensor.name for tensor in network.outputs] == ["output"]


def test_a_saved_engine_keeps_its_options_and_answers(model_gn, tmp_path):
    config = cutaway.BuilderConfig(shapes={"input": (2, 3, 32, 32)}, precision="tf32", tuning_seconds=0)
    built = cutaway.build(model_gn, config)
    built.save(tmp_path / "née.engine")
    loaded = cutaway.load(tmp_path / "née.engine")
    assert (loaded.precision, loaded.inputs, loaded.layers) == ("tf32", built.inputs, built.layers)
    assert any("/cnn/cnn.0/Conv" in layer.onnx_nodes for layer in loaded.layers)
    x = normal(3, 3, 32, 32)
    np.testing.assert_array_equal(loaded.run(x)["output"], built.run(x)["output"])


def test_inputs_go_by_name_or_by_position(engine):
    for inputs in ({"b": B, "a": A}, [A, B]):
        outputs = engine.run(inputs)
        assert list(outputs) == ["less", "more"]
        np.testing.assert_array_equal(outputs["less"], A - B)


def test_outputs_outlive_later_runs_and_the_engine():
    engine = cutaway.build(parse_model(TWO_BY_TWO))
    first = engine.run([A, B])["less"]
    engine.run([B, A])
    del engine
    np.testing.assert_array_equal(first, A - B)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "a",
    [
        np.asfortranarray(A),
        A[::-1, ::-1],
        normal(8, 9)[::2, 1::3],
        np.broadcast_to(A[0], (4, 3)),
        A.astype(">f4"),
        unaligned(A),
        np.rec.fromarrays([A, A.astype("u1")])["f0"],
    ],
    ids=["transposed", "reversed", "sliced", "broadcast", "big-endian", "unaligned", "field"],
)
def test_any_layout_gives_the_right_answer(engine, a):
    np.testing.assert_array_equal(engine.run([a, B])["less"], a - B)


def test_empty_and_scalar_tensors(engine):
    assert engine.run([A[:0], B[:0]])["less"].shape == (0, 3)
    negate = cutaway.build(parse_model("g (int64 x) => (int64 y) { y = Neg(x) }"))
    assert negate.run(np.int64(2**60 + 1))["y"] == -(2**60) - 1


@pytest.mark.parametrize(
    "dtype", [np.bool_, np.uint16, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4]
)
def test_element_types_come_back_as_they_went_in(dtype):
    number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    name = onnx.TensorProto.DataType.Name(number).lower()
    graph = (
        f"g ({name}[4] x) => (float[4] wide, {name}[4] same) {{ wide = Cast<to=1>(x) same = Cast<to={number}>(wide) }}"
    )
    x = np.array([0, 1, -3, 6]).astype(dtype)
    outputs = cutaway.build(parse_model(graph, opset=21)).run(x)
    assert outputs["wide"].tolist() == x.astype(np.float32).tolist()
    assert (outputs["same"].dtype, outputs["same"].tolist()) == (x.dtype, x.tolist())


class Foreign:
    """A tensor of a library that Cutaway knows only through DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_tensors_go_in_and_come_out(engine):
    less = engine.run([Foreign(A), Foreign(B)])["less"]
    np.testing.assert_array_equal(np.from_dlpack(less), A - B)


def test_outputs_go_into_given_buffers(engine):
    buffer = np.zeros((5, 3), np.float32)[1:]
    outputs = engine.run([A, B], {"more": buffer})
    assert outputs["more"] is buffer
    np.testing.assert_array_equal(buffer, A + B)
    engine.run([B, B])
    np.testing.assert_array_equal([buffer, outputs["less"]], [A + B, A - B])


@pytest.mark.parametrize(
    ("inputs", "buffers", "code"),
    [
        ({"a": A}, None, "input-name"),
        ({"a": A, "b": B, "c": B}, None, "input-name"),
        ([A, B[:2]], None, "input-shape"),
        ([A, B.astype(np.int32)], None, "input-type"),
        ([A, B.astype(np.float64) * 1e300], None, "input-type"),
        ([A, B.astype(np.complex64)], None, "input-type"),
        ([A, "text"], None, "input-type"),
        ([A], None, "usage"),
        ([A, B], [A.copy(), A.copy()], "usage"),
        ([A, B], {"most": A.copy()}, "input-name"),
        ([A, B], {"more": A[:2].copy()}, "input-shape"),
        ([A, B], {"more": np.asfortranarray(A)}, "input-shape"),
        ([A, B], {"more": unaligned(A)}, "input-type"),
        ([A, B], {"more": A}, "usage"),
    ],
)
def test_wrong_tensors_are_refused_and_the_context_goes_on(engine, inputs, buffers, code):
    context = engine.create_context()
    with pytest.raises(cutaway.UsageError if code == "usage" else cutaway.InputError) as raised:
        context.run(inputs, buffers)
    assert raised.value.code == code
    np.testing.assert_array_equal(context.run([A, B])["more"], A + B)


def test_arguments_of_the_wrong_kind_are_explained(engine, tmp_path):
    with pytest.raises(ValueError, match="null byte"):
        engine.save(f"{tmp_path}/kept\0.engine")
    assert not list(tmp_path.iterdir())
    engine.save(tmp_path / "engine")
    with pytest.raises(cutaway.UsageError, match="not its content"):
        cutaway.load((tmp_path / "engine").read_bytes())
    with pytest.raises(cutaway.UsageError, match="not a dict of shapes"):
        cutaway.build(parse_model(TWO_BY_TWO), shapes="a:1x3")


def test_commands_take_the_keywords_of_a_build_and_find_this_pythons_packages(model_gn):
    options = {"tuning_seconds": 0, "use_cache": False, "fp32_nodes": ["*Conv"]}
    assert cutaway.bench(model_gn, iterations=2, warmup=0, **options)["iterations"] == 2
    assert cutaway.profile(model_gn, runtime="onnxruntime", iterations=1)["runtime"] == "onnxruntime"


def test_errors_are_typed_and_carry_their_diagnostics():
    model = parse_model("g (float[2,3] a, float[4,5] b) => (float[2,5] y) { [product] y = MatMul(a, b) }")
    with pytest.raises(cutaway.ModelError) as raised:
        cutaway.build(model)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.diagnostics[0].node) == ("shape-mismatch", "product")
    assert str(error).startswith("error[shape-mismatch]: ")
    assert cutaway.check(model)[0].message == error.diagnostics[0].message
    assert cutaway.check(b"<html>")[0].code == "wrong-file-kind"
    assert cutaway.check(parse_model(TWO_BY_TWO)) == []
    with pytest.raises(cutaway.MachineError):
        cutaway.build(parse_model(TWO_BY_TWO), device="cuda:99")
    with pytest.raises(cutaway.UsageError):
        cutaway.build(parse_model(TWO_BY_TWO), precision="int8")


@pytest.mark.parametrize("own_contexts", [True, False])
def test_threads_share_an_engine(engine, own_contexts):
    def work(seed):
        runner = engine.create_context() if own_contexts else engine
        arrays = [normal(1 + step % 3, 3, seed=100 * seed + step) for step in range(50)]
        return all(np.array_equal(runner.run([a, a])["more"], a + a) for a in arrays)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_the_gil_is_free_during_a_run():
    """With switching between threads all but off, the helper can count only while the run has let the GIL go."""
    product = cutaway.build(
        parse_model("g (float[200,200] a) => (float[200,200] y) { y = MatMul(a, a) }"), device="reference"
    )
    a, counted, stop = normal(200, 200), [], threading.Event()

    def count():
        while not stop.wait(0.0005):
            counted.append(1)

    helper, interval = threading.Thread(target=count), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        helper.start()
        before = len(counted)
        assert any(product.run(a) and len(counted) > before for _ in range(100))
    finally:
        stop.set()
        sys.setswitchinterval(interval)
        helper.join()


def test_progress_is_reported_and_can_stop_a_build(model_gn):
    phases = []
    cutaway.build(model_gn, tuning_seconds=0, progress=lambda phase, done, total: phases.append(phase))
    assert len(set(phases)) > 1
    with pytest.raises(ZeroDivisionError):
        cutaway.build(model_gn, progress=lambda *_: 1 / 0)


def test_ctrl_c_stops_a_build(model_gn):
    calls, noticed = [], threading.Event()

    def on_interrupt(*_):
        noticed.set()
        raise KeyboardInterrupt

    def press_ctrl_c(*progress):
        calls.append(progress)
        if len(calls) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert noticed.wait(60)

    whole = []
    cutaway.build(model_gn, tuning_seconds=0, progress=lambda *progress: whole.append(progress))
    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            cutaway.build(model_gn, use_cache=False, progress=press_ctrl_c)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(calls) < len(whole)


def test_logs_go_through_logging(model_gn, caplog, capfd):
    with caplog.at_level(logging.DEBUG, "cutaway"):
        cutaway.build(model_gn, tuning_seconds=0)
    assert any(record.levelno == logging.DEBUG for record in caplog.records)
    assert any(record.levelno == logging.INFO and "assumed-size" in record.message for record in caplog.records)
    assert capfd.readouterr() == ("", "")
