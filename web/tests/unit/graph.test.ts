import assert from "node:assert/strict";
import { test } from "node:test";
import type { Graph, Report } from "../../src/contract";
import { EngineNetwork } from "../../src/graph/engine_network";
import { Hierarchy, type Item } from "../../src/graph/groups";
import type { ModelNetwork } from "../../src/graph/model_network";
import { search } from "../../src/graph/search";
import { compactType } from "../../src/ui/format";
import { modelOf, node } from "./models";

const hierarchyOf = ({ network }: ModelNetwork) => new Hierarchy(network, network.vertices);
const outline = (item: Item): unknown =>
  item.kind === "group" ? { [item.title]: item.children.map(outline) } : item.name;

test("modules become groups, a module of one node does not, and equal ones are marked", () => {
  const block = (name: string, from: string) => [
    `/${name}/c/Conv = Conv(${from})`,
    `/${name}/Relu = Relu(/${name}/c/Conv)`,
  ];
  const { root, groups } = hierarchyOf(modelOf([...block("a", "x"), ...block("b", "/a/Relu"), "y = Neg(/b/Relu)"]));
  assert.deepEqual(root.children.map(outline), [
    "x",
    { a: ["/a/c/Conv", "/a/Relu"] },
    { b: ["/b/c/Conv", "/b/Relu"] },
    "y",
    "y",
  ]);
  assert.deepEqual(groups.get("group:b")?.repeat, { index: 2, count: 2 });
  assert.deepEqual([groups.get("group:b")?.inputs, groups.get("group:b")?.outputs], [["/a/Relu"], ["/b/Relu"]]);
});

test("a module that is called twice is two groups", () => {
  const nodes = ["/m/A = Neg(x)", "/m/B = Neg(/m/A)", "/k/C = Neg(/m/B)", "/m/D = Neg(/k/C)", "/m/E = Neg(/m/D)"];
  assert.deepEqual([...hierarchyOf(modelOf(nodes)).groups.keys()], ["group:m", "group:m (2)"]);
});

test("a long flat graph is cut into parts of bounded size", () => {
  const nodes = Array.from({ length: 20_000 }, (_, index) => `n${index + 1} = Add(n${index}, x)`);
  const { root, groups } = hierarchyOf(modelOf(["n0 = Relu(x)", ...nodes]));
  assert.ok([root, ...groups.values()].every(({ children }) => children.length <= 200));
  assert.equal(root.children.flatMap((item) => (item.kind === "group" ? item.vertices : item)).length, 20_003);
});

test("constants and shape arithmetic are plumbing, unless they are the result", () => {
  const nodes = [
    "s = Shape(x)",
    "k = Constant()",
    "g = Gather(s, k)",
    "t = Transpose(w)",
    "r = Reshape(x, g)",
    "m = MatMul(r, t)",
    "y = Shape(m)",
  ];
  assert.deepEqual(
    [...modelOf(nodes, { w: "f32[4,4]" }).plumbing].map(({ name }) => name),
    ["s", "k", "g", "t"],
  );
});

test("the branches of an If are groups that feed it, even where they use the same names", () => {
  const branch = (op: string): Graph => ({
    nodes: [node(`t = ${op}(x)`)],
    inputs: [],
    outputs: [{ name: "t", type: null }],
    weights: [],
  });
  const attributes = ["Relu", "Neg"].map((op) => ({
    name: `${op}_branch`,
    type: "graph" as const,
    text: "",
    graph: branch(op),
  }));
  const model = modelOf([node("y = If(x)", { attributes })]);
  const { network } = model;
  const results = network.before(network.byId.get("node:y") ?? assert.fail()).slice(1);
  assert.deepEqual(
    results.map((result) => network.before(result)[0].title),
    ["Relu", "Neg"],
  );
  assert.deepEqual(
    [...hierarchyOf(model).groups.values()].map(({ title }) => title),
    ["y: Relu_branch", "y: Neg_branch"],
  );
});

test("an engine's reader takes every piece of a tensor, and only its latest writes", () => {
  const layer = (name: string, from: string, to: string) => ({
    name,
    onnx_nodes: [],
    inputs: [{ name: from }],
    outputs: [{ name: to }],
  });
  const layers = [
    layer("a", "x", "t"),
    layer("b", "x", "t"),
    layer("c", "t", "u"),
    layer("d", "u", "t"),
    layer("e", "t", "y"),
  ];
  const { network } = new EngineNetwork(
    { inputs: [], outputs: [], bindings: [], layers } as unknown as Report,
    () => undefined,
  );
  const before = (name: string) =>
    network.before(network.byId.get(`layer:${name}`) ?? assert.fail()).map((vertex) => vertex.name);
  assert.deepEqual([before("c"), before("e")], [["a", "b"], ["d"]]);
});

test("search puts a whole word before a part of one", () => {
  const { network } = modelOf(["/a/LeakyRelu = LeakyRelu(x)", "/b/Relu = Relu(/a/LeakyRelu)"]);
  assert.deepEqual(search(network, "relu")[0].id, "node:/b/Relu");
  assert.deepEqual(search(network, "a/ relu")[0].id, "node:/a/LeakyRelu");
});

test("types read well on a wire", () => {
  const types = ["f32[n,3]", "i64[]", "f16[max(a,b),2*n]"];
  assert.deepEqual(types.map(compactType), ["n×3", "i64 scalar", "f16 max(a,b)×(2*n)"]);
});
