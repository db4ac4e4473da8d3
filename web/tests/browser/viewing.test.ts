import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import {
  box,
  button,
  cutaway,
  details,
  drop,
  find,
  modelGn,
  pageTest,
  python,
  sample,
  scratch,
  serve,
} from "./harness";

/** The layers that tracing leaves out, which are those that no wire joins to the selection. */
async function untraced(page: Page, key: string): Promise<number> {
  await page.keyboard.press(key);
  await page.locator("[data-side=engine] .mood-trace").waitFor();
  await page.keyboard.press("f");
  await page.locator("[data-side=engine] .box.layer").nth(21).waitFor();
  return page.locator("[data-side=engine] .box.layer:not(.lit)").count();
}

const NAMES = "tensorrt/model-gn-names/layers.json";

pageTest(
  "names-only layer info is a connected graph, alone and with its model",
  { sample: NAMES },
  async (page, context) => {
    await page.goto(await serve(context, sample(NAMES)));
    await box(page, "layer:/cnn/cnn.0/Conv").click();
    assert.equal(await untraced(page, "d"), 0);
    await page.getByRole("tab", { name: "Problems" }).click();
    await page.getByText("--profilingVerbosity=detailed").first().waitFor();

    await drop(page, modelGn());
    await box(page, "node:/cnn/cnn.0/Conv").click();
    await box(page, "layer:/cnn/cnn.0/Conv").and(page.locator(".lit")).waitFor();
    await find(page, "__myl_Gno_myl4_1");
    await box(page, "node:/cnn/cnn.4/InstanceNormalization").and(page.locator(".lit")).waitFor();
    await find(page, "/linear/Gemm_myl12_1");
    assert.ok((await untraced(page, "u")) <= 5, "only the five shape calls may stand apart");
  },
);

const MISMATCH = "models/concat_rank_mismatch/model.onnx";

pageTest("an error leads to its origin", { sample: MISMATCH }, async (page, context) => {
  await page.goto(await serve(context, sample(MISMATCH)));
  await box(page, "node:Concat_48").and(page.locator(".error")).waitFor(); // It is far from the input.
  await page.getByRole("tabpanel").getByRole("button", { name: "Concat_48" }).click();
  await box(page, "node:Concat_48").and(page.locator(".error.selected")).waitFor();
  await box(page, "node:Reshape_42").getByText("origin").waitFor();
  assert.ok((await page.locator(".mood-fault .wire.lit").count()) >= 2);
  await details(page).locator(".origins").getByRole("button", { name: "Reshape_42", exact: true }).click();
  await details(page).getByRole("heading", { name: "Reshape", exact: true }).waitFor();

  await page.reload();
  await box(page, "node:Reshape_42").and(page.locator(".selected")).waitFor();
});

const [FP32, FP16] = ["tensorrt/resnet50-tf-fp32", "tensorrt/resnet50-tf-fp16"];

pageTest("two engines are compared layer by layer", { sample: FP32 }, async (page, context) => {
  await page.goto(await serve(context, sample(FP32), sample(FP16)));
  await page
    .locator(".status")
    .getByText(/× faster/)
    .waitFor();
  assert.deepEqual(await page.locator(".pane h2").allTextContents(), ["resnet50-tf-fp32", "resnet50-tf-fp16"]);
  await page.locator("tr.entry").filter({ hasText: "faster" }).first().click();
  await page.locator(".pane").first().locator(".box.selected.tone-faster").waitFor();
  await page.locator(".pane").last().locator(".box.lit.tone-faster").first().waitFor();

  await button(page, "Stop comparing").click();
  for (const [name, content] of Object.entries({
    Timeline: ".lane.layers button",
    Roofline: ".chart circle",
    Latency: ".bars i",
  })) {
    await page.getByRole("tab", { name }).click();
    await page.locator(content).nth(5).waitFor({ state: "attached" });
  }
});

const MARKUP = `</script><img src=x onerror="document.title='ran'"><!--`;

pageTest("an exported page needs no server, and a model's names stay text", {}, async (page) => {
  python(`model = parse_model("m (float[1,3,8,8] x) => (float[] y) { c = Conv(x, w)  y = Relu(c) }", w=normal(64, 3, 3, 3))
model.graph.node[0].name = model.graph.node[0].doc_string = model.doc_string = ${JSON.stringify(MARKUP)}
onnx.save(model, "markup.onnx")`);
  cutaway("view", "markup.onnx", "--export", "page.html");
  await page.goto(`file://${join(scratch, "page.html")}`);
  await box(page, `node:${MARKUP}`).click();
  assert.equal(await details(page).getByText(MARKUP).count(), 2);
  await details(page).getByText("1,728").waitFor();
  await details(page).getByText("Documentation").click();
  await details(page).getByText("The convolution operator").waitFor();
  assert.equal(await page.locator("img").or(button(page, "Edit")).count(), 0);

  const picture = async (kind: string): Promise<Buffer> => {
    await button(page, "Export a picture").click();
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText(`Export ${kind}`).click()]);
    return readFileSync(await download.path());
  };
  const svg = (await picture("SVG")).toString();
  assert.ok(svg.includes("&lt;img") && !svg.includes("<img") && svg.includes(">Conv</text>"));
  assert.equal((await picture("PNG")).subarray(1, 4).toString(), "PNG");
});

pageTest("the keyboard walks the graph, and folds it", { slow: true }, async (page, context) => {
  await page.goto(await serve(context, modelGn()));
  await box(page, "input:input").click();
  for (const key of ["ArrowDown", "ArrowDown", "Backspace"]) await page.keyboard.press(key);
  await box(page, "group:cnn/cnn.1").and(page.locator(".box.selected")).waitFor();
  await page.keyboard.press("Enter");
  assert.equal(await page.locator(".box.tone-constant").count(), 0);
  await page.keyboard.press("c");
  await box(page, "node:/cnn/cnn.1/Shape").waitFor();
});

pageTest("the page works in a notebook's sandboxed frame", { slow: true }, async (page) => {
  await page.setContent(python(`import cutaway\nprint(cutaway.view(${JSON.stringify(modelGn())})._repr_html_())`));
  const frame = page.frameLocator("iframe");
  await frame.locator('[data-id="node:/cnn/cnn.0/Conv"]').click();
  await frame.getByText("1,728").waitFor();
  assert.equal(await frame.getByRole("alert").count(), 0);
});

pageTest("a dropped file that is no model is named for what it is", { slow: true }, async (page, context) => {
  await page.goto(await serve(context));
  const dataTransfer = await page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(["PK\u0003\u0004\u0000\u0000\u0000\u0000"], "weights.onnx"));
    return transfer;
  });
  await page.locator(".app").dispatchEvent("drop", { dataTransfer });
  assert.match(await page.getByRole("alert").innerText(), /^weights\.onnx.*zip/i);
});
