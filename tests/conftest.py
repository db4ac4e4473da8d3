"""Fixtures for every Python test."""

import onnx
import pytest

from examples.model_gn import model_gn as make_model_gn


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUTAWAY_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def model_gn(tmp_path_factory):
    """The example network: `input` f32[batch_size,3,32,32] to `output` f32[batch_size,10]."""
    path = tmp_path_factory.mktemp("example") / "model_gn.onnx"
    onnx.save(make_model_gn(), path)
    return path
