"""Untidy input gives what clean input gives, or a message that names the cause. For images, see tests/io/."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import cutaway
from tests.support.models import normal, parse_model, write_model
from tests.support.program import run, run_json

X = normal(2, 3, 4, 5)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def identity(declared):
    return write_model("same.onnx", f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")


def passed_through(declared, array):
    """What the model got, and the messages."""
    np.save("x.npy", array)
    report = run_json("run", identity(declared), "--input", "x.npy", "--outputs", ".")
    return np.load("output_0.npy"), [(found["severity"], found["message"]) for found in report["diagnostics"]]


def refusal(declared, array):
    np.save("x.npy", array)
    return run("run", identity(declared), "--input", "x.npy", status=1).stderr


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_an_array_in_any_order_of_axes_and_bytes(order, dtype):
    got, messages = passed_through("float[2,3,4,5]", X.astype(dtype, order))
    np.testing.assert_array_equal(got, X, strict=True)
    assert messages == [("note", "input `x` was given as float64, and has been converted to float32")] * ("8" in dtype)


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ("int64[2]", np.int32([-7, 2**31 - 1]), np.int64([-7, 2**31 - 1])),  # NumPy 1 on Windows.
        ("uint8[2]", np.int64([0, 255]), np.uint8([0, 255])),
        ("float16[3]", np.float32([0.5, np.inf, np.nan]), np.float16([0.5, np.inf, np.nan])),
    ],
)
def test_another_width_is_converted_with_a_note(declared, given, expected):
    got, [(severity, message)] = passed_through(declared, given)
    np.testing.assert_array_equal(got, expected, strict=True)
    assert severity == "note" and given.dtype.name in message


@pytest.mark.parametrize(
    ("declared", "given", "told"),
    [
        ("float[2]", np.float64([1, 1e300]), "holds 1e+300"),
        ("int32[2]", np.int64([1, 2**31]), "holds 2147483648"),
        ("uint8[2]", np.int64([1, -1]), "holds -1"),
        ("int64[2]", np.float32([1, 2]), "is float32, but the model takes int64"),
    ],
)
def test_a_conversion_never_changes_a_value_beyond_rounding(declared, given, told):
    assert told in refusal(declared, given)


@pytest.mark.parametrize(
    "words",
    [["bench", "--iterations", 1], ["profile", "--iterations", 1], ["debug"], ["quantize", "-o", "q.onnx"]],
    ids=lambda words: words[0],
)
def test_every_command_tells_of_a_conversion(words):
    write_model("m.onnx", "g (float[2,8] x) => (float[2,4] y) { y = MatMul(x, w) }", w=normal(8, 4))
    os.mkdir("given")
    np.save("given/input_0.npy", normal(2, 8).astype(np.float64))
    quick = [] if words[0] == "quantize" else ["--tune", 0]
    found = run_json(*words, "m.onnx", "--inputs", "given", *quick)["diagnostics"]
    assert [each["code"] for each in found if each["severity"] == "note"] == ["input-type"]


def test_python_converts_float64_and_says_so_once(caplog):
    engine = cutaway.build(identity("float[2,3,4,5]"))
    for array in (X.astype(np.float64), X.astype(">f8", "F"), X.tolist()):
        np.testing.assert_array_equal(engine.run({"x": array})["y"], X, strict=True)
    assert caplog.messages == ["input `x` was given as float64, and has been converted to float32"]


@pytest.mark.parametrize(
    ("declared", "shape", "remedy"),
    [
        ("float[1,3,4,5]", (1, 4, 5, 3), "x.transpose(0, 3, 1, 2)"),
        ("float[n,3,h,w]", (2, 4, 5, 3), "x.transpose(0, 3, 1, 2)"),
        ("float[n,3,h,w]", (4, 5, 3), "x[None].transpose(0, 3, 1, 2)"),
        ("float[n,h,w,3]", (2, 3, 4, 5), "x.transpose(0, 2, 3, 1)"),
        ("float[3,4,5]", (4, 5, 3), "x.transpose(2, 0, 1)"),
        ("float[n,3,h,w]", (3, 4, 3), "add the batch axis"),
        ("float[n,3,h,w]", (2, 4, 5, 6), "give that shape"),
    ],
)
def test_channels_at_the_other_end_get_a_hint(declared, shape, remedy):
    said = refusal(declared, normal(*shape))
    assert remedy in said
    assert ("NHWC" in said) == ("transpose" in remedy)


@pytest.mark.parametrize("shapes", ["a:0:2x3,b:4", " a:0 : 2 X 3 , b: 4 ", "'a:0':2\u00d73, b:4"])
def test_shapes_as_people_type_them(shapes):
    model = parse_model("g (float[n,m] a, float[k] b) => (float[n,m] y, float[k] z) { y = Relu(a)  z = Relu(b) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "a:0"
    onnx.save(model, "m.onnx")
    assert [each["shape"] for each in run_json("run", "m.onnx", "--shapes", shapes)["outputs"]] == [[2, 3], [4]]
    log = run("trtexec", "--onnx=m.onnx", f"--shapes={shapes}", "--duration=0", "--warmUp=0").stdout
    assert "y with dimensions 2x3" in log and "z with dimensions 4" in log


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_labels_and_reports_as_windows_saves_them(encoding, tmp_path):
    names = ["caf\u00e9", "potter\u2019s wheel"]
    (tmp_path / "labels").write_text("\n".join(names) + "\n", encoding, newline="\r\n")
    np.save("x.npy", np.float32([[2, 1]]))
    (top,) = run_json("run", identity("float[1,2]"), "--input", "x.npy", "--labels", "labels")["top"]
    assert [each["label"] for each in top] == names

    report = run_json("inspect", "same.onnx")
    report["layers"][0]["name"] = names[1]
    (tmp_path / "report").write_text(json.dumps(report, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    assert run_json("inspect", "report") == report


@pytest.mark.parametrize("name", ["Mod\u00e8les d'\u00e9t\u00e9 (2) \u6a21\u578b", os.fsdecode(b"caf\xe9 {0} a=b")])
def test_every_job_takes_any_path(name, tmp_path):
    folder = tmp_path / name
    folder.mkdir()
    env = {"CUTAWAY_CACHE_DIR": str(folder / name), "TMPDIR": str(folder)}
    model = parse_model("g (float[2,8] x) => (float[2,4] y) { y = MatMul(x, w) }", w=normal(8, 4))
    onnx.save(model, "m.onnx", save_as_external_data=True, size_threshold=0, location="w e\u00efghts")
    shutil.move("w e\u00efghts", folder)
    model = shutil.move("m.onnx", folder / f"{name}.onnx")
    np.save(given := folder / f"{name}.npy", normal(2, 8))
    edited, engine, report = (folder / f"{name}.{kind}" for kind in ("edited", "engine", "report"))
    for words in [
        ["check", model],
        ["edit", model, "--sort", "-o", edited],
        ["build", edited, "-o", engine],
        ["run", engine, "--input", given, "--outputs", folder / "out"],
        ["profile", engine, "--input", f"x={given}", "--iterations", 1, "-o", report],
        ["diff", report, report],
        ["debug", model, "--input", given, "--save", folder / f"{name}.npz"],
        ["sweep", model, "--iterations", 1, "-o", folder / "table"],
        ["view", model, report, "--export", folder / "page"],
    ]:
        assert [each for each in run_json(*words, env=env)["diagnostics"] if each["severity"] != "note"] == []
    expected = cutaway.build(model).run(np.load(given))["y"]
    np.testing.assert_allclose(np.load(folder / "out" / "output_0.npy"), expected, rtol=1e-5)
    np.testing.assert_allclose(cutaway.load(engine).run(np.load(given))["y"], expected, rtol=1e-5)


IN_LOCALE = """
import json, locale, sys, cutaway
locale.setlocale(locale.LC_ALL, sys.argv[1])
assert locale.localeconv()["decimal_point"] == sys.argv[2]
cutaway.build("m.onnx", tuning_seconds=0.5).save("m.engine")
outputs = cutaway.load("m.engine").run({"x": [1.5, -2.25]})["y"].tolist()
report = cutaway.read_report("profile.json", "log", csv="table.csv")
examined = cutaway.debug("m.onnx", watch="y", tolerance=0.5)
examined.pop("build_s")
print(json.dumps([outputs, report, open("table.csv").read(), examined]))
"""


@pytest.mark.skipif(not os.path.exists("/usr/share/i18n/locales/de_DE"), reason="glibc's locale sources are absent")
def test_a_decimal_comma_locale_changes_nothing(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    write_model("m.onnx", "g (float[2] x) => (float[2] y) { y = LeakyRelu<alpha=0.5>(x) }")
    (tmp_path / "profile.json").write_text('[{"count": 2}, {"name": "a", "timeMs": 2.5, "averageMs": 1.25}]')
    (tmp_path / "log").write_text(
        "&&&& RUNNING TensorRT.trtexec [TensorRT v100300] # trtexec\n[01/02/2025-03:04:05] [I] Throughput: 1234.5 qps\n"
    )

    def answers(name, point):
        env = {**os.environ, "LOCPATH": str(tmp_path), "LC_ALL": name, "PYTHONPATH": os.pathsep.join(sys.path)}
        from_program = run_json("inspect", "profile.json", "log", env=env)
        printed = subprocess.check_output([sys.executable, "-c", IN_LOCALE, name, point], env=env)
        return [from_program, *json.loads(printed)]

    german = answers("de_DE", ",")
    assert german == answers("C", ".")
    assert (german[1], german[2]["throughput_qps"], german[2]["layers"][0]["ms"]) == ([1.5, -1.125], 1234.5, 1.25)
    assert "such as 0.5" in run("build", "m.onnx", "-o", "m.engine", "--tune", "0,5", status=2).stderr
