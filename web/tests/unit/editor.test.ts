import assert from "node:assert/strict";
import { test } from "node:test";
import type { Diagnostic } from "../../src/contract";
import { fixesFor } from "../../src/editor/fixes";
import type { ModelNetwork } from "../../src/graph/model_network";
import { modelOf, node } from "./models";

function editsFor(model: ModelNetwork, fault: Partial<Diagnostic>): unknown[] {
  const diagnostic = {
    severity: "error",
    code: "shape-mismatch",
    node: "y",
    labels: [],
    help: [],
    ...fault,
  } as Diagnostic;
  return fixesFor(model, diagnostic, "").flatMap((fix) => ("edits" in fix ? fix.edits : []));
}

const random = (name: string, type: string) => ({ do: "set_weight", name, type, fill: "random" });

test("a Conv's weight is refitted to its channels, and keeps its filters, taps and groups", () => {
  const conv = node("y = Conv(t, w, b)", { attributes: [{ name: "group", type: "int", text: "2" }] });
  const model = modelOf([conv], { w: "f32[8,3,5,5]", b: "f32[8]" }, { t: "f32[n,12,8,8]" });
  assert.deepEqual(editsFor(model, {}), [random("w", "f32[8,6,5,5]")]);
});

test("a Gemm's weight is refitted the way round that it lies", () => {
  const gemm = node("y = Gemm(t, w)", { attributes: [{ name: "transB", type: "int", text: "1" }] });
  assert.deepEqual(editsFor(modelOf([gemm], { w: "f32[10,64]" }, { t: "f32[n,32]" }), {}), [random("w", "f32[10,32]")]);
});

test("no weight is offered for channels that are symbolic", () => {
  assert.deepEqual(editsFor(modelOf(["y = Conv(t, w)"], { w: "f32[8,3,3,3]" }, { t: "f32[n,c,8,8]" }), {}), []);
});

test("the second of two operands that differ in type gets a Cast", () => {
  const labels = ["x", "h"].map((tensor) => ({ tensor, type: null, message: "" }));
  const [rewire, cast] = editsFor(modelOf(["y = Add(x, h)"], { h: "f16[1]" }), { code: "type-mismatch", labels });
  assert.deepEqual(rewire, { do: "set_node", node: 0, inputs: ["x", "cast1_out"] });
  assert.partialDeepStrictEqual(cast, { op: "Cast", inputs: ["h"], attributes: [{ name: "to", text: "1" }] });
});

test("a misspelt tensor is replaced by the checker's suggestion", () => {
  const fault = { code: "undefined-tensor", help: ["did you mean `relu`?"] };
  assert.deepEqual(editsFor(modelOf(["relu = Relu(x)", "y = Neg(rleu)"]), fault), [
    { do: "set_node", node: 1, inputs: ["relu"] },
  ]);
});
