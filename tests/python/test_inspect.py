"""`cutaway.inspect` keeps the meanings of `trtutils.inspect`."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

import cutaway
from cutaway.inspect import (
    DataType,
    LayerInfo,
    TensorFormat,
    get_engine_names,
    get_tensor_size,
    inspect_engine,
    inspect_onnx_layers,
)
from tests.support.models import normal, write_model


@pytest.fixture
def small(tmp_path):
    graph = """g (float[n,3,8,8] x) => (float[n,4,8,8] y) {
        [conv] c = Conv(x, w)  [gain] s = Mul(c, k)  [relu] y = Relu(s) }"""
    return write_model(tmp_path / "small.onnx", graph, w=normal(4, 3, 1, 1), k=normal(4, 1, 1))


@pytest.mark.parametrize(
    ("shape", "dtype", "size"),
    [
        ((-1, 3, 0, 5), DataType.FLOAT, 60),
        ((), DataType.HALF, 2),
        ((10,), DataType.INT64, 80),
        ((10,), DataType.BF16, 20),
        ((5,), DataType.INT4, 3),
        ((7,), "bool", 7),
        ((7,), np.dtype("uint16"), 14),
    ],
)
def test_tensor_sizes(shape, dtype, size):
    assert get_tensor_size(SimpleNamespace(shape=shape, dtype=dtype)) == size


def test_layers_hold_their_weights_and_other_constants_are_layers(small):
    assert [dataclasses.astuple(layer) for layer in inspect_onnx_layers(small)] == [
        (0, "conv", "CONVOLUTION", DataType.FLOAT, 768, 1024, False),
        (1, "k", "CONSTANT", DataType.FLOAT, 0, 16, False),
        (2, "gain", "ELEMENTWISE", DataType.FLOAT, 1040, 1024, False),
        (3, "relu", "ACTIVATION", DataType.FLOAT, 1024, 1024, False),
    ]
    assert (
        str(LayerInfo(0, "c", "SCALE", DataType.HALF, 1, 1, True))
        == "LayerInfo(0: c, SCALE, DataType.HALF, DLA-compatible)"
    )


def test_dla_is_predicted_once_the_config_names_one(model_gn):
    network = cutaway.Network(model_gn)
    assert not any(layer.dla_compatible for layer in inspect_onnx_layers(network, cutaway.BuilderConfig()))
    layers = inspect_onnx_layers(network, cutaway.BuilderConfig(dla="orin"))
    verdicts = {
        kind: {layer.dla_compatible for layer in layers if layer.layer_type == kind}
        for kind in ("CONVOLUTION", "NORMALIZATION")
    }
    assert verdicts == {"CONVOLUTION": {True}, "NORMALIZATION": {False}}


def test_an_engine_and_its_file_are_described_alike(small, tmp_path, capsys, caplog):
    engine = cutaway.build(small)
    engine.save(tmp_path / "engine")
    for source in (engine, tmp_path / "engine"):
        size, batch, inputs, outputs = inspect_engine(source)
        assert (size >= 0, batch) == (True, -1)
        assert inputs == [("x", (-1, 3, 8, 8), DataType.FLOAT, TensorFormat.LINEAR)]
        assert outputs[0][:2] == ("y", (-1, 4, 8, 8))
        assert get_engine_names(source) == (["x"], ["y"])
    assert "Engine Info" not in capsys.readouterr().out + caplog.text
    inspect_engine(engine, verbose=True)
    inspect_onnx_layers(small, verbose=True)
    assert "\tMax Batch Size: -1" in caplog.text
    assert "Layer 3: LayerInfo(3: relu, ACTIVATION, DataType.FLOAT, GPU-only)" in caplog.text


def test_exceptions(small, tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    (tmp_path / "model.bin").write_bytes(small.read_bytes())
    for function, argument, exception in [
        (inspect_onnx_layers, cutaway.Network(small), ValueError),
        (inspect_onnx_layers, tmp_path / "absent.onnx", FileNotFoundError),
        (inspect_onnx_layers, tmp_path, IsADirectoryError),
        (inspect_onnx_layers, tmp_path / "model.bin", ValueError),
        (inspect_onnx_layers, tmp_path / "junk.onnx", RuntimeError),
        (inspect_engine, tmp_path / "absent", FileNotFoundError),
        (inspect_engine, tmp_path / "junk.onnx", RuntimeError),
        (inspect_engine, small, RuntimeError),
    ]:
        with pytest.raises(exception):
            function(argument)


def test_a_tensorrt_engine_without_trtexec_gets_the_command_to_run(tmp_path):
    (tmp_path / "plan").write_bytes(b"ftrt" + bytes(100))
    with pytest.raises(RuntimeError, match="trtexec --loadEngine"):
        get_engine_names(tmp_path / "plan")
