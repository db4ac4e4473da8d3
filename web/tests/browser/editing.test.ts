import assert from "node:assert/strict";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { box, button, cutaway, details, find, modelGn, pageTest, python, scratch, serve } from "./harness";

async function add(page: Page, operator: string, name: string): Promise<void> {
  await button(page, "Operator").click();
  await page.getByPlaceholder("Add an operator").fill(operator);
  await page.keyboard.press("Enter");
  await box(page, `node:${name}`).and(page.locator(".selected")).waitFor();
}

async function enter(page: Page, label: string, text: string): Promise<void> {
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

async function saveAs(page: Page, path: string): Promise<void> {
  await button(page, "Model").last().click();
  await page.getByText("Save as…").click();
  await enter(page, "Path", path);
  await page.getByText(`Saved ${path}`).waitFor();
}

const operatorsOf = (path: string): string =>
  python(
    `onnx.checker.check_model("${path}", full_check=True)\nprint(*(n.op_type for n in onnx.load("${path}").graph.node))`,
  ).trim();

pageTest("a CNN is built from a blank page, broken, fixed, saved and profiled", {}, async (page, context) => {
  await page.goto(await serve(context));
  await button(page, "New model").click();
  await button(page, "Add an input").click();
  await box(page, "input:input").waitFor();
  const layers = {
    conv1: "Conv",
    relu1: "Relu",
    conv2: "Conv",
    globalaveragepool1: "GlobalAveragePool",
    flatten1: "Flatten",
    gemm1: "Gemm",
  };
  for (const [name, operator] of Object.entries(layers)) await add(page, operator, name);
  assert.equal(await page.locator(".box.error").count(), 0);

  await find(page, "conv1");
  await enter(page, "Type of conv1.weight", "f32[8,3,3,3]");
  await box(page, "node:conv2").and(page.locator(".error")).waitFor();
  await page.reload();
  await box(page, "node:conv2").and(page.locator(".error")).click();
  await details(page).getByRole("button", { name: "Initialise conv2.weight as 16×8×3×3" }).click();
  await page.locator(".box.error").waitFor({ state: "detached" });
  await page.keyboard.press("Control+z");
  await page.locator(".box.error").waitFor();
  await page.keyboard.press("Control+Shift+z");
  await page.locator(".box.error").waitFor({ state: "detached" });

  await saveAs(page, "cnn.onnx");
  assert.equal(operatorsOf("cnn.onnx"), Object.values(layers).join(" "));
  assert.equal(python(`print(peer_outputs("cnn.onnx", input=normal(2, 3, 32, 32))[0].shape)`).trim(), "(2, 10)");

  await button(page, "Profile").click();
  await page.getByLabel("Device").selectOption("cpu");
  await enter(page, "Shapes", "inptu:1x3x32x32");
  await page.getByRole("dialog").getByText("has no input").waitFor();
  await button(page, "Change the settings").click();
  await enter(page, "Shapes", "input:4x3x32x32");
  const row = page.locator("tr.entry").filter({ hasText: "conv2" });
  await row.click({ timeout: 120_000 });
  assert.match(await row.innerText(), /\d (µs|ms)/);
  await box(page, "node:conv2").and(page.locator(".lit")).waitFor();
});

pageTest("nodes are edited inside the branches of an If", {}, async (page, context) => {
  const branch = (name: string, op: string): string =>
    `${name} () => (float[2] r) <float[2] k = {2, 3}> { ${name}1 = Mul(x, k)  [${name}2] r = ${op}(${name}1) }`;
  python(
    `write_model("if.onnx", "m (float[2] x, bool c) => (float[2] y) { y = If <then_branch = ${branch("a", "Relu")}, else_branch = ${branch("b", "Abs")}> (c) }")`,
  );
  await page.goto(await serve(context, "if.onnx"));
  await button(page, "Edit").click();
  await box(page, "node:b2").click();
  await add(page, "Neg", "neg1");
  await box(page, "node:b1").click();
  await enter(page, "Values of k", "5, 7");
  await box(page, "node:b1").getByText("[5, 7]").waitFor();
  await box(page, "node:a2").click();
  await page.keyboard.press("Delete");
  await box(page, "node:a2").waitFor({ state: "detached" });
  await page.keyboard.press("Control+s");
  await page.getByText("Saved if.onnx").waitFor();
  assert.equal(operatorsOf("if.onnx"), "If");
  const answer = (c: string): string => `peer_outputs("if.onnx", x=np.float32([-1, 2]), c=np.array(${c}))[0].tolist()`;
  assert.equal(python(`print(${answer("True")}, ${answer("False")})`).trim(), "[-2.0, 6.0] [-5.0, -14.0]");
});

pageTest("nodes are connected, renamed, copied and deleted", { slow: true }, async (page, context) => {
  python(
    `write_model("chain.onnx", "m (float[2,4] x) => (float[2,4] y) { a = MatMul(x, w)  b = Neg(a)  y = Relu(b) }", w=normal(4, 4))`,
  );
  await page.goto(await serve(context, "chain.onnx"));
  await button(page, "Edit").click();
  await box(page, "node:b").click();
  await add(page, "Add", "add1");
  await box(page, "node:add1").and(page.locator(".error")).waitFor();
  await box(page, "input:x").locator(".handle").dragTo(box(page, "node:add1"));
  await page.locator(".box.error").waitFor({ state: "detached" });
  await enter(page, "Name", "skip");
  await box(page, "node:skip").waitFor();

  await box(page, "node:a").click();
  await page.keyboard.press("Control+c");
  await box(page, "node:skip").click();
  await page.keyboard.press("Control+v");
  await box(page, "node:a_copy").waitFor();
  await enter(page, "Values of w_copy", "0.5");
  for (const name of ["node:b", "node:y"]) {
    await box(page, name).click();
    await page.keyboard.press("Delete");
    await box(page, name).waitFor({ state: "detached" });
  }
  await page.keyboard.press("Control+s");
  await page.getByText("Saved chain.onnx").waitFor();
  assert.equal(operatorsOf("chain.onnx"), "MatMul Add MatMul");
  python(
    `x = normal(2, 4, seed=1)\nassert_close(peer_outputs("chain.onnx", x=x)[0], (x @ normal(4, 4) + x) @ np.full((4, 4), 0.5, "f"))`,
  );
});

pageTest(
  "a block is pasted whole, a model is converted, and the two are compared",
  { slow: true },
  async (page, context) => {
    await page.goto(await serve(context, modelGn()));
    await button(page, "Edit").click();
    await box(page, "group:cnn/cnn.1").click({ position: { x: 40, y: 14 } });
    await page.keyboard.press("Control+c");
    await page.keyboard.press("Control+v");
    await box(page, "group:cnn/cnn.1_copy").waitFor();
    await button(page, "Model").click();
    await page.getByText("Convert to fp16").click();
    await page.getByText(/^verified/).waitFor();
    await saveAs(page, "half.onnx");
    cutaway("check", "half.onnx");

    await page.goto(await serve(context, modelGn(), join(scratch, "half.onnx")));
    await page.locator("tr.entry").filter({ hasText: "f32[64,3,3,3] -> f16[64,3,3,3]" }).click();
    assert.equal(await box(page, "node:/cnn/cnn.0/Conv").and(page.locator(".tone-changed")).count(), 2);
  },
);

pageTest("a run can be stopped", { slow: true }, async (page, context) => {
  await page.goto(await serve(context, modelGn()));
  await button(page, "Profile").click();
  await page.getByLabel("Device").selectOption("reference");
  await enter(page, "Shapes", "input:512x3x32x32");
  await button(page, "Stop").click();
  await button(page, "Run").waitFor();
  assert.equal(await page.getByRole("tab", { name: "Layers" }).count(), 0);
});
