// An engine's layers as a network.
import type { Layer, Report } from "../contract";
import { familyOf } from "./families";
import { idOf, Network, terminal, type Vertex } from "./network";

const FLAT_LIMIT = 120; // Up to this many layers show without modules.

function commonScope(scopes: string[][]): string[] {
  const [first = [], ...rest] = scopes;
  const depth = first.findIndex((part, level) => rest.some((scope) => scope[level] !== part));
  return depth < 0 ? first : first.slice(0, depth);
}

export class EngineNetwork {
  readonly network: Network;
  readonly layers = new Map<string, Layer>(); // By vertex.
  readonly isChained: boolean; // The file gives no tensors, so the layers are joined in the order that they run in.

  /** `scopeOf` gives an ONNX node's module. */
  constructor(
    readonly report: Report,
    scopeOf: (node: string) => string[] | undefined,
  ) {
    this.isChained = report.layers.every((layer) => layer.inputs.length + layer.outputs.length === 0);
    const types = new Map<string, string>();
    // An engine may write a tensor in pieces, or again once it has been read: a reader takes the latest writes.
    const writes = new Map<string, { tensors: string[]; isRead: boolean }>();
    const read = (name: string): string[] => {
      const latest = writes.get(name);
      if (latest) latest.isRead = true;
      return latest?.tensors ?? [name];
    };
    const taken = new Set<string>();
    const write = (name: string, type: string | null): string => {
      let tensor = name;
      for (let count = 2; taken.has(tensor); count++) tensor = `${name} (${count})`;
      taken.add(tensor);
      const latest = writes.get(name);
      writes.set(name, { tensors: latest && !latest.isRead ? [...latest.tensors, tensor] : [tensor], isRead: false });
      if (type) types.set(tensor, type);
      return tensor;
    };

    const inputs = report.inputs.map(({ name, type }) => terminal("input", name, [write(name, type)]));
    let previous = inputs.flatMap((vertex) => vertex.outputs);
    let scope: string[] = [];
    const layers = report.layers.map((layer): Vertex => {
      let id = idOf("layer", layer.name);
      for (let copy = 2; this.layers.has(id); copy++) id = idOf("layer", `${layer.name} (${copy})`);
      this.layers.set(id, layer);
      const reads = this.isChained ? previous : layer.inputs.flatMap(({ name }) => read(name));
      for (const { name, type } of layer.inputs) if (type && !types.has(name)) types.set(name, type);
      previous = this.isChained ? [`after ${id}`] : layer.outputs.map(({ name, type }) => write(name, type));
      const scopes = layer.onnx_nodes.map(scopeOf).filter((found) => found !== undefined);
      if (scopes.length > 0 && report.layers.length > FLAT_LIMIT) scope = commonScope(scopes);
      const title = layer.type ?? layer.name;
      return {
        kind: "layer",
        id,
        name: layer.name,
        title,
        detail: title === layer.name ? "" : layer.name,
        family: familyOf(title),
        scope,
        inputs: reads,
        outputs: previous,
        guessed: this.isChained || layer.inferred,
      };
    });
    const outputs = report.outputs.map(({ name }) => ({
      ...terminal("output", name, this.isChained ? previous : read(name)),
      guessed: this.isChained,
    }));
    this.network = new Network([...inputs, ...layers, ...outputs], types);
  }
}
