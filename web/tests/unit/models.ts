import type { Model, OnnxNode } from "../../src/contract";
import { ModelNetwork } from "../../src/graph/model_network";

/** From "/a/Relu = Relu(x)". A node's only output is named as the node is. */
export function node(text: string, more: Partial<OnnxNode> = {}): OnnxNode {
  const [, name, op, inputs] = /^(\S+) = (\w+)\((.*)\)$/.exec(text) ?? [];
  return { name, op, inputs: inputs ? inputs.split(", ") : [], outputs: [name], ...more };
}

/** Its input is `x`, and its output the last node's. */
export function modelOf(nodes: (string | OnnxNode)[], weights: Record<string, string> = {}, types = {}): ModelNetwork {
  const parsed = nodes.map((each) => (typeof each === "string" ? node(each) : each));
  const model: Model = {
    graph: {
      nodes: parsed,
      inputs: [{ name: "x", type: "f32[n,3,8,8]" }],
      outputs: parsed.slice(-1).map(({ name }) => ({ name, type: null })),
      weights: Object.entries(weights).map(([name, type]) => ({ name, type })),
    },
    types: Object.entries(types),
    opset: 17,
    parameters: 0,
    weight_bytes: 0,
    properties: [],
  };
  return new ModelNetwork(model);
}

export function seeded(seed: number): (limit: number) => number {
  return (limit) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return (seed >>> 8) % limit;
  };
}
