"""`cutaway diff` of two models."""

import pytest

from tests.support.models import normal, write_model
from tests.support.program import run, run_json

W = normal(16, 3, 3, 3)


@pytest.fixture
def diff(tmp_path):
    def differences(body, *words, status=1, w=W):
        header = "m (float[1,3,8,8] x) => (float[] y)"
        a = write_model(tmp_path / "a.onnx", f"{header} {{ c = Conv(x, w)  r = Relu(c)  y = Neg(r) }}", w=W)
        b = write_model(tmp_path / "b.onnx", f"{header} {{ {body} }}", k=w)
        rows = run_json("diff", a, b, *words, status=status)["differences"]
        return [(row["change"], row["a"] or row["b"], *row["details"]) for row in rows]

    return differences


def test_names_and_spelt_out_defaults_are_no_difference(diff):
    assert diff("t1 = Conv<group = 1>(x, k)  t2 = Relu(t1)  y = Neg(t2)", status=0) == []


def test_tells_attributes_and_operators(diff):
    assert diff("c = Conv<strides = [2, 2]>(x, k)  r = Tanh(c)  y = Neg(r)") == [
        ("changed", "c", "strides: none -> 2, 2"),
        ("changed", "r", "operator: Relu -> Tanh"),
    ]


def test_an_insertion_does_not_unpair_what_follows(diff):
    assert diff("t1 = Conv(x, k)  s = Abs(t1)  t2 = Relu(s)  y = Neg(t2)") == [
        ("changed", "r", "input 0: `c` -> `s`"),
        ("added", "s", "Abs"),
    ]


def test_weights_are_compared_by_value(diff):
    body = "c = Conv(x, k)  r = Relu(c)  y = Neg(r)"
    assert diff(body, w=W * 1.01) == [("changed", "c", "`w`: values differ by 0.01")]
    assert diff(body, "--tolerance", "0.02", w=W * 1.01, status=0) == []


def test_says_that_a_model_equals_itself(model_gn):
    assert "the models are the same" in run("diff", model_gn, model_gn).stdout
