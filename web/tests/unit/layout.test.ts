import assert from "node:assert/strict";
import { test } from "node:test";
import { Hierarchy } from "../../src/graph/groups";
import type { ModelNetwork } from "../../src/graph/model_network";
import type { Rect } from "../../src/layout/layered";
import { type Level, Scene } from "../../src/layout/scene";
import { modelOf, seeded } from "./models";

function sceneOf({ network }: ModelNetwork): Scene {
  return new Scene(new Hierarchy(network, network.vertices).root, () => true);
}

const levelsIn = (level: Level): Level[] => [
  level,
  ...level.boxes.flatMap(({ inner }) => (inner ? levelsIn(inner) : [])),
];
const rectOf = (scene: Scene, name: string): Rect =>
  scene.rects.get(`node:${name}`) ?? assert.fail(`${name} is not drawn`);
const centre = ({ x, width }: Rect): number => Math.round(x + width / 2);

function randomModel(seed: number): ModelNetwork {
  const below = seeded(seed);
  const names = ["x"];
  const nodes = Array.from({ length: 5 + below(60) }, (_, index) => {
    const inputs = Array.from({ length: below(4) }, () =>
      names.at(-1 - below(below(3) ? Math.min(4, names.length) : names.length)),
    );
    names.push(`/m${index >> 4}/b${below(5) ? index >> 2 : "x"}/n${index}`);
    return `${names[index + 1]} = Sum(${inputs.join(", ")})`;
  });
  return modelOf(nodes);
}

test("in random graphs, boxes never overlap, wires run downwards, and no wire passes behind a box", () => {
  for (let seed = 1; seed <= 200; seed++) {
    const model = randomModel(seed);
    const scene = sceneOf(model);
    for (const vertex of model.network.vertices) {
      for (const maker of model.network.before(vertex)) {
        const [upper, lower] = [scene.rects.get(maker.id), scene.rects.get(vertex.id)];
        assert.ok(upper && lower && upper.y + upper.height < lower.y, `seed ${seed}: ${maker.id} above ${vertex.id}`);
      }
    }
    for (const { boxes, wires, width, origin } of levelsIn(scene.root)) {
      const uprights = wires.flatMap(({ path }) =>
        [...path.matchAll(/M(\S+) ([\d.]+)V([\d.]+)/g)].map((match) => match.map(Number)),
      );
      for (const a of boxes) {
        const hits = (x: number, right: number, y: number, bottom: number) =>
          x < a.x + a.width - 0.5 && a.x < right - 0.5 && y < a.y + a.height - 0.5 && a.y < bottom - 0.5;
        assert.ok(origin.x + a.x > -0.5 && origin.x + a.x + a.width < width + 0.5, `seed ${seed}: within its group`);
        assert.ok(!boxes.some((b) => b !== a && hits(b.x, b.x + b.width, b.y, b.y + b.height)), `seed ${seed}: boxes`);
        assert.ok(!uprights.some(([, x, y, bottom]) => hits(x, x, y, bottom)), `seed ${seed}: wires`);
      }
    }
  }
});

test("the main path of a residual block is straight, also through groups", () => {
  const path = ["stem", "/b/Conv", "/b/Relu", "/b/Add", "head"];
  const nodes = [
    "stem = Relu(x)",
    "/b/Conv = Conv(stem)",
    "/b/Relu = Relu(/b/Conv)",
    "/b/Add = Add(/b/Relu, stem)",
    "head = Neg(/b/Add)",
  ];
  const scene = sceneOf(modelOf(nodes));
  assert.equal(new Set(path.map((name) => centre(rectOf(scene, name)))).size, 1);
});

test("a mask that every block reads is one wire, however many blocks there are", () => {
  const nodes = Array.from({ length: 150 }, (_, index) => `n${index + 1} = Add(n${index}, x)`);
  const { root } = sceneOf(modelOf(["n0 = Relu(x)", ...nodes]));
  assert.equal(root.wires.filter(({ tensors }) => tensors.includes("x")).length, 1);
  assert.ok(root.width < 200);
});

test("a cycle is drawn, with its closing wire", () => {
  const { root } = sceneOf(modelOf(["a = Add(x, b)", "b = Relu(a)", "y = Neg(b)"]));
  assert.equal(root.boxes.length, 5);
  assert.equal(
    root.wires
      .map(({ arrows }) => arrows)
      .join("")
      .match(/M/g)?.length,
    5,
  );
});
