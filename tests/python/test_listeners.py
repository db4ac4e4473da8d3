"""Debug tensors from Python."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import cutaway
from tests.support.models import normal, parse_model

X = normal(2, 3)


@pytest.fixture
def network():
    return cutaway.Network(parse_model("g (float[2,3] x) => (float[2,3] y) { [flip] minus = Neg(x) y = Relu(minus) }"))


def test_a_mark_and_a_listener_are_enough(network, tmp_path):
    network.mark_debug("minus")
    cutaway.build(network).save(tmp_path / "engine")
    engine = cutaway.load(tmp_path / "engine")
    assert [engine.is_debug_tensor(name) for name in ("minus", "y")] == [True, False]
    context, heard = engine.create_context(), []
    context.set_debug_listener(heard.append)
    context.run(X)
    context.set_tensor_debug_state("minus", False)
    context.run(X)
    assert [(tensor.name, tensor.node, tensor.exposed) for tensor in heard] == [("minus", "flip", True)]
    np.testing.assert_array_equal(heard[0].array, -X)


def test_marks_take_globs_and_refuse_unknown_names(network):
    network.mark_debug("*")
    network.unmark_debug(network.tensors["y"])
    assert [network.is_debug_tensor(name) for name in ("x", "minus", "y")] == [True, True, False]
    with pytest.raises(cutaway.Error, match="`minus`"):
        network.mark_debug("minsu")


def test_a_renamed_tensor_keeps_its_mark(network):
    network.mark_debug("minus")
    assert "minus" in network.tensors
    network.rename_tensor("minus", "negative")
    assert (list(network.tensors), cutaway.check(network)) == (["x", "negative", "y"], [])
    context, heard = cutaway.build(network).create_context(), []
    context.set_debug_listener(heard.append)
    context.run(X)
    assert [tensor.name for tensor in heard] == ["negative"]


def test_a_listener_class_gets_what_tensorrt_gives(network):
    class Listener(cutaway.DebugListener):
        def process_debug_tensor(self, addr, location, type, shape, name, stream):
            raise LookupError(name, location, type, shape, ctypes.string_at(addr, X.nbytes))

    context = cutaway.build(network, device="cpu").create_context()
    assert context.watch("min*") == ["minus"]
    context.set_debug_listener(Listener())
    with pytest.raises(LookupError) as raised:
        context.run(X)
    assert raised.value.args == ("minus", "host", "float32", (2, 3), (-X).tobytes())


def test_a_listener_may_hold_its_context_and_both_are_freed(network):
    def listen():
        context, heard = cutaway.build(network).create_context(), []
        context.watch("y")
        context.set_debug_listener(lambda tensor: heard.append(context.debug_state(tensor.name)))
        context.run(X)
        assert heard == [True]
        return weakref.ref(context)

    context = listen()
    gc.collect()
    assert context() is None


def test_marks_with_no_listener_warn(network, caplog):
    network.mark_debug("minus")
    cutaway.build(network).run(X)
    assert "warning[debug-silent]" in caplog.text
