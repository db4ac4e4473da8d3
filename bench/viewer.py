"""Times the viewer beside Netron, on the same files and in the same headless Chromium."""

import contextlib
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import netron
import onnx
from onnx import TensorProto, helper
from playwright.sync_api import Browser, Page, Route, sync_playwright
from playwright.sync_api import TimeoutError as PageTimeout

import harness
from harness import Row

LARGE = 50_000
RUNS = 3
PATIENCE_S = 30
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
COLUMNS = [
    ("model", "model", ""),
    ("drawn, s", "drawn", ".2f"),
    ("Netron, s", "netron", ""),
    ("all groups opened, s", "opened", ".2f"),
    ("panning, frames/s", "frames", ".0f"),
    ("edit checked, ms", "edit", ".0f"),
]

OPEN_ALL = """async () => {
  const start = performance.now();
  dispatchEvent(new KeyboardEvent("keydown", { key: "e" }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - start) / 1000;
}"""

PAN = """async () => {
  const start = performance.now();
  for (let frame = 0; frame < 120; frame++) {
    document.querySelector(".drawing").dispatchEvent(new WheelEvent("wheel", { deltaY: 30 }));
    await new Promise(requestAnimationFrame);
  }
  return 120_000 / (performance.now() - start);
}"""

# From leaving the field to the frame that shows the checker's verdict.
RETYPE = """async ([type, isWrong]) => {
  const field = document.querySelector("input[aria-label=Type]");
  field.focus();
  field.value = type;
  field.dispatchEvent(new Event("input"));
  const start = performance.now();
  field.blur();
  while (!!document.querySelector(".status .error") !== isWrong) await new Promise((done) => setTimeout(done));
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""


def write_masked_chain(path: Path) -> Path:
    """Residual blocks that all read one mask. The names hold no modules to group by."""
    nodes = []
    for block in range(LARGE // 4):
        x, a, s, r, y = (f"t{4 * block + step}" for step in range(5))
        steps = [("Add", [x, "mask"], a), ("Softmax", [a], s), ("Relu", [s], r), ("Add", [r, x], y)]
        nodes += [helper.make_node(op, inputs, [output]) for op, inputs, output in steps]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 64]) for name in ("t0", "mask", f"t{LARGE}")]
    graph = helper.make_graph(nodes, "chain", ports[:2], ports[2:])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


@contextlib.contextmanager
def our_server(program: Path, model: Path) -> Iterator[str]:
    with subprocess.Popen([program, "view", "--no-browser", model], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            yield re.findall(r"http:\S+", server.stderr.readline())[0]
        finally:
            server.terminate()


def edit_milliseconds(page: Page) -> float:
    """Gives the input one channel too many, and takes it back."""
    page.get_by_role("button", name="Edit", exact=True).click()
    page.locator(".box.input").first.click()
    right = page.get_by_label("Type", exact=True).input_value()
    turns = [(right.replace(",3,", ",4,"), True), (right, False)] * 5
    times = [float(page.evaluate(RETYPE, list(turn))) for turn in turns]
    return max(statistics.median(times[0::2]), statistics.median(times[1::2]))


def our_run(browser: Browser, program: Path, model: Path, edits: bool) -> dict[str, float]:
    with browser.new_page() as page:
        start = time.perf_counter()
        with our_server(program, model) as address:
            page.goto(address, wait_until="commit")
            page.wait_for_function("() => document.querySelector('.box')")
            figures = {"drawn": time.perf_counter() - start}
            if edits:
                figures["edit"] = edit_milliseconds(page)
            return figures | {"opened": page.evaluate(OPEN_ALL), "frames": page.evaluate(PAN)}


def without_telemetry(route: Route) -> None:
    """Netron reports usage unless its page is of version 0.0.0. No request leaves the machine."""
    if not route.request.url.startswith("http://127.0.0.1:"):
        route.abort()
        return
    page = route.fetch()
    route.fulfill(response=page, body=re.sub(r'(name="version" content=")[^"]*', r"\g<1>0.0.0", page.text()))


def netron_run(browser: Browser, model: Path) -> float | None:
    with browser.new_page() as page:
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:\d+/.)http"), without_telemetry)
        page.context.add_cookies([{"name": "consent", "value": "1", "domain": "127.0.0.1", "path": "/"}])
        start = time.perf_counter()
        _, port = netron.start(str(model), address=("127.0.0.1", 0), browse=False)
        try:
            page.goto(f"http://127.0.0.1:{port}/", wait_until="commit")
            page.wait_for_function(
                "() => document.querySelector('body.default .graph-node')", timeout=PATIENCE_S * 1000
            )
            return time.perf_counter() - start
        except PageTimeout:
            return None
        finally:
            netron.stop()


def measure(browser: Browser, program: Path, name: str, model: Path) -> Row:
    runs = [our_run(browser, program, model, edits=name == "resnet50") for _ in range(RUNS)]
    row: Row = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    peer: list[float] = []
    while len(peer) < RUNS and (seconds := netron_run(browser, model)) is not None:
        peer.append(seconds)
    row |= {
        "model": name,
        "verdict": "ok",
        "netron": f"{statistics.median(peer):.2f}" if peer else f"over {PATIENCE_S}",
    }
    harness.log_row(row, COLUMNS)
    return row


def main() -> int:
    options = harness.common_options(__doc__, ["resnet50", "bert_base"]).parse_args()
    chromium = shutil.which("chromium") or sys.exit("there is no chromium on PATH")
    models = {export.network: export.model for export in harness.export_all(options, lambda _: [1], "cpu")}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        models[f"{LARGE:,} nodes, one mask"] = write_masked_chain(Path(folder, "chain.onnx"))
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        rows = [measure(browser, options.cutaway, name, model) for name, model in models.items()]
    return harness.finish(options.out, rows, harness.table(rows, COLUMNS))


if __name__ == "__main__":
    sys.exit(main())
