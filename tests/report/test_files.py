"""TensorRT's files in forms that the public samples lack, and as people save them."""

import csv
import json
import random
import struct
import subprocess

import pytest

from tests.support.models import normal, write_model
from tests.support.program import PROGRAM, ROOT, run, run_json

SEEDS = ROOT / "tests/fuzz/seeds/reports"
LOG = """\
&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=größe.onnx
[01/02/2025-03:04:05] [I] Selected Device: Orin
[01/02/2025-03:04:05] [I] Throughput: 305.9 qps
[01/02/2025-03:04:05] [I] GPU Compute Time: min = 1 ms, max = 4 ms, mean = 3.25 ms, median = 3 ms
&&&& PASSED TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=größe.onnx
"""
PROFILE = """\
[
  { "count" : 7 }
, { "name" : "größe + b", "timeMs" : 14, "averageMs" : 2, "percentage" : 40 }
, { "name" : "c", "timeMs" : 21, "averageMs" : 3, "percentage" : 60 }
]
"""
SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def inspect(tmp_path):
    def inspect(content, *words, **options):
        path = tmp_path / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run_json("inspect", path, *words, **options)

    return inspect


@pytest.mark.parametrize("saving", SAVINGS)
def test_any_encoding_reads_the_same(inspect, saving):
    for text in LOG, PROFILE:
        assert inspect(SAVINGS[saving](text)) == inspect(text)


def test_json_that_was_pasted_or_edited(inspect):
    clean = '[{"count": 2},\n{"averageMs": 1.5, "name": "a"}\n]'
    for text in (f"```json\n{clean}\n```", f"// Orin\n{clean}", clean.replace('"}', '",},'), clean.replace("2", "2.0")):
        assert inspect(text) == inspect(clean)
    found = inspect(clean.replace("]", ', {"averageMs": 1}]'))["diagnostics"]
    assert "records without `name` are left out: 1" in [each["message"] for each in found]


@pytest.mark.parametrize("name", ["layers", "profile", "times", "onnxruntime"])
def test_numbers_in_quotes(inspect, name):
    text = (SEEDS / f"{name}.json").read_text()
    plain, quoted = inspect(text), inspect(json.dumps(json.loads(text, parse_int=str, parse_float=str)))
    for layer in (*plain["layers"], *quoted["layers"]):
        layer["properties"] = [[key, value.replace('"', "")] for key, value in layer["properties"]]
    assert quoted == plain


def test_an_event_without_a_duration_is_not_taken_for_instant(inspect):
    text = (SEEDS / "onnxruntime.json").read_text().replace('"dur": 20', '"dur": "n/a"')
    assert '"n/a", not a number' in inspect(text, status=1)["diagnostics"][0]["message"]


@pytest.mark.parametrize("name", ["passed", "failed"])
def test_a_log_copied_from_a_web_page(inspect, name):
    text = (SEEDS / f"{name}.log").read_text()
    assert inspect(text.replace(" ", "\N{NO-BREAK SPACE}").replace("\n", "  \n")) == inspect(text)


def test_a_comma_in_a_figure_is_not_guessed_at(inspect):
    report = inspect(LOG.replace("305.9", "305,9"))
    assert report["throughput_qps"] is None
    assert any("305,9" in each["message"] and each["severity"] == "warning" for each in report["diagnostics"])


def test_a_node_that_a_log_only_names(tmp_path):
    (tmp_path / "log").write_text("[E] [TRT] Error Code 10: (Could not find any implementation for node /dfl/Conv.)\n")
    assert "node `/dfl/Conv`\n" in run("inspect", tmp_path / "log").stdout


def test_a_log_with_colours_stray_bytes_and_another_prefix(inspect):
    lines = [b"job-1 | \x1b[32m" + line + b"\x1b[0m\0" for line in LOG.encode("latin-1").splitlines()]
    report = inspect(b"\n".join(lines))
    assert (report["status"], report["device"], report["throughput_qps"]) == ("passed", "Orin", 305.9)
    assert (report["runtime_version"], report["model"]) == ("8.6.1", "größe.onnx")


def test_a_log_through_a_pipe_and_across_pieces():
    filler = "[01/02/2025-03:04:05] [V] [TRT] Tactic: 0x1 Time: 0.5\r\n" * 50000
    assert run_json("inspect", "/dev/stdin", input=filler + LOG)["compute_ms"]["mean"] == 3.25


def test_a_file_cut_short_gives_its_whole_records(inspect):
    report = inspect(PROFILE[:-30])
    assert [layer["ms"] for layer in report["layers"]] == [2]
    assert "cut short" in report["diagnostics"][0]["message"]
    assert inspect(LOG[: LOG.index("&&&& PASSED")])["status"] == "incomplete"


def test_no_damage_is_a_fault_of_ours(tmp_path):
    chance = random.Random(0)
    detailed = 'Layers:\nName: a, LayerType: b, Inputs: [ { Name: x, Dimensions: [1,2] }], Weights: {"Count": 1}\n'
    for text in [LOG, PROFILE, detailed, '{"Layers": ["{ForeignNode[a...PWN(b)]}", "__myl_Add_myl1_2"]}'] * 12:
        content = bytearray(text.encode())
        for _ in range(3):
            at = chance.randrange(len(content))
            content[at : at + chance.randrange(9)] = chance.choice([b"", b"[", b'"', b"}", b"\xff", b", ", b"-1e99"])
        (tmp_path / "file").write_bytes(content)
        done = subprocess.run([PROGRAM, "inspect", tmp_path / "file"], capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), (content, done.stderr)


def test_what_the_profile_writer_leaves_unescaped(inspect):
    text = PROFILE.replace("größe + b", 'say "hi" C:\\dir\x1e').replace(": 60", ": -nan")
    assert [layer["name"] for layer in inspect(text)["layers"]] == ['say "hi" C:\\dir\x1e', "c"]


def test_layer_info_of_version_11(inspect):
    tensor = {"Name": "y", "Dimensions": [-1, 8], "Format": "(NHWC) Channel major format", "Datatype": "BFloat16"}
    ports = [
        {"Name": "x", "IOMode": "Input", "DataType": "Int64", "Dimensions": [-1]},
        {"Name": "y", "IOMode": "Output", "DataType": "BFloat16", "Dimensions": [-1, 8]},
    ]
    layer = {"Name": "g", "LayerType": "kgen", "Outputs": [tensor], "Metadata": "[ONNX Layer: a[0]][ONNX Layer: b]"}
    report = inspect(json.dumps({"Layers": [layer], "I/O Tensors": ports}))
    assert [port["type"] for port in report["inputs"] + report["outputs"]] == ["i64[-1]", "bf16[-1,8]"]
    assert report["layers"][0]["onnx_nodes"] == ["a[0]", "b"]
    assert report["layers"][0]["outputs"][0]["layout"] == "HWC"


def test_names_give_branches_and_regions(inspect, tmp_path):
    model = write_model(
        tmp_path / "model.onnx",
        """g (float[1,4] x) => (float[1,4] y) {
            [m] a = MatMul(x, w) [r] b = Relu(a) [s] c = Sigmoid(b)
            [t] d = Tanh(c) [e] f = Exp(d) [sum] y = Add(f, b) }""",
        w=normal(4, 4),
    )
    names = ["w + m + r", "{ForeignNode[s...e]}", "Reformatting CopyNode for Input Tensor 1 to PWN(sum)", "PWN(sum)"]
    layers = inspect(json.dumps({"Layers": names, "Bindings": ["x", "y"]}), model)["layers"]
    assert [layer["onnx_nodes"] for layer in layers] == [["m", "r"], ["s", "t", "e"], [], ["sum"]]
    assert [[port["name"] for port in layer["inputs"]] for layer in layers[:3]] == [["x"], ["b"], ["b"]]
    assert [port["name"] for port in layers[3]["inputs"]] == ["f", layers[2]["outputs"][0]["name"]]


@pytest.mark.parametrize(
    ("message", "node", "remedy"),
    [
        ("No importer registered for op: LayerNormalization. Attempting to import as plugin.", None, "--fix-for"),
        ("Error[4]: Error Code 4: Internal Error (Network must have at least one output)", None, "first error"),
        ('[8] Assertion failed: inputs.at(1).is_weights() && "pads must be an initializer!"', None, "--fold"),
        ("Error Code 10: Internal Error (Could not find any implementation for node Conv_3.)", "Conv_3", "workspace"),
        ("Error Code 4: Internal Error (Network has dynamic or shape inputs, but no optimization profile has been "
         "defined.)", None, "--minShapes"),
        ("Error Code 4: Internal Error (Reshape_7: reshape would change volume)", "Reshape_7", "--dynamic-batch"),
        ("Error Code 4: Internal Error (If_2: IIfConditionalOutputLayer inputs differ.)", "If_2", "If"),
        ("IShuffleLayer applied to shape tensor must have 0 or 1 reshape dimensions", None, "--fold"),
        ("The engine plan file is generated on an incompatible device, expecting compute 8.6", None, "again"),
        ("Serialization assertion magicTagRead == kMAGIC_TAG failed.Magic tag does not match", None, "inspect"),
        ("Static model does not take explicit shapes since the shape of inference tensors will be", None, "drop"),
        ("Unknown option: --workspace 4096", None, "--memPoolSize"),
        ("In node 3 with name: q and operator: QuantizeLinear (f): TensorRT only supports symmetric quantization",
         "q", "symmetric"),
        ("Unsupported ONNX data type: UINT8 (2)", None, "cast"),
        ("Failed to parse the ONNX model.", None, "cutaway check"),
        ("INetworkDefinition::addGridSample: Error Code 3: API Usage Error", None, "4-D"),
        ("[8] Assertion failed: axis >= 0 && axis < nbDims", None, "flatten"),
        ("Cuda Runtime (out of memory)", None, "--maxShapes"),
        ("something that nobody has seen", None, "--verbose"),
    ],
)  # fmt: skip
def test_a_pasted_error_is_explained(inspect, message, node, remedy):
    (error,) = inspect(f"[E] [TRT] {message}\n[E] Engine set up failed\n")["diagnostics"]
    assert (error["severity"], error["node"]) == ("error", node)
    assert remedy in error["help"][0]


def test_an_old_parser_gives_only_the_nodes_position(inspect, tmp_path):
    log = """While parsing node number 1 [Relu]:
ModelImporter.cpp:296 In function importModel:
[5] Assertion failed: tensors.count(input_name)
[E] Failed to parse onnx file
"""
    model = write_model(tmp_path / "m.onnx", "g (float[1] x) => (float[1] y) { [a] t = Neg(x) [b] y = Relu(t) }")
    ((alone,), (joined,)) = inspect(log)["diagnostics"], inspect(log, model)["diagnostics"]
    assert (alone["node"], joined["node"]) == (None, "b")
    assert "node number 1, of type Relu" in alone["notes"][-1]
    dumped = log.replace("Model", '--- Begin node ---\nname: "c"\nop_type: "Relu"\n--- End node ---\nERROR: Model', 1)
    assert [error["node"] for error in inspect(dumped)["diagnostics"]] == ["c"]


@pytest.mark.parametrize("on_dla", ["{a,b},", "[DlaLayer] {ForeignNode[a...b]}"])
def test_placement_under_the_old_headings(inspect, on_dla):
    lines = ["--------------- Layers running on DLA: ", on_dla, "--------------- Layers running on GPU: ", "c + d, e,"]
    layers = inspect("".join(f"[I] [TRT] {line}\n" for line in lines))["layers"]
    assert [(layer["device"], *layer["onnx_nodes"]) for layer in layers] == [
        ("DLA", *"ab"),
        ("GPU", *"cd"),
        ("GPU", "e"),
    ]


@pytest.mark.parametrize(
    "message",
    [
        "Your ONNX model has been generated with INT64 weights, while TensorRT does not natively support INT64.",
        "TensorRT encountered issues when converting weights between types and that could affect accuracy.",
        "Layer 'pool' (REDUCE): Unsupported on DLA. Switching this layer's device type to GPU.",
    ],
)
def test_a_warning_is_not_blamed(inspect, message):
    assert [each["severity"] for each in inspect(f"[W] [TRT] {message}\n")["diagnostics"]] == ["warning"]


@pytest.mark.parametrize("prefix", [b"", struct.pack("<i", 8) + b'{"a": 1}'])
def test_an_engine_is_recognised_with_the_command_to_read_it(inspect, prefix):
    report = inspect(prefix + b"ftrt" + bytes(20) + bytes([10, 0, 1, 6]) + bytes(40))
    assert (report["kind"], report["runtime_version"]) == ("tensorrt-engine", "10.0.1.6")
    assert "--exportLayerInfo" in report["diagnostics"][0]["help"][0]


@pytest.mark.parametrize("content", ["", "hello\n", '{"a": 1}', "[{", b"\x89PNG\r\n\x1a\n" + bytes(99)])
def test_other_files_are_refused(inspect, content):
    assert inspect(content, status=1)["diagnostics"][0]["code"] in ("wrong-file-kind", "damaged-file")


def test_a_report_is_the_same_once_stored(inspect, tmp_path):
    (tmp_path / "log").write_text(LOG)
    stored, table = tmp_path / "report", tmp_path / "table"
    report = inspect(PROFILE, tmp_path / "log", "-o", stored, "--csv", table)
    assert report["remainder_ms"] == -2
    assert run_json("inspect", stored) == report
    assert [row["onnx_nodes"] for row in csv.DictReader(table.read_text().splitlines())] == ["größe;b", "c"]
    assert inspect(json.dumps({**report, "version": 2}), status=1)["diagnostics"][0]["code"] == "newer-format"
    assert "overwrite" in run("inspect", stored, "-o", stored, status=2).stderr
