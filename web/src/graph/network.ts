// What the canvas draws, whether it is an ONNX model or an engine's layers.
import { push } from "../ui/collections";

export type Family = "linear" | "activation" | "norm" | "pool" | "move" | "math" | "control" | "constant";

export interface Vertex {
  kind: "node" | "layer" | "input" | "output";
  id: string; // "kind:name"
  name: string;
  title: string;
  detail: string;
  family: Family;
  scope: string[];
  inputs: string[];
  outputs: string[];
  guessed?: boolean; // Its connections are inferred.
}

export const idOf = (kind: Vertex["kind"] | "tensor" | "group", name: string): string => `${kind}:${name}`;

export function splitId(id: string): { kind: string; name: string } {
  const colon = id.indexOf(":");
  return { kind: id.slice(0, colon), name: id.slice(colon + 1) };
}

export function terminal(kind: "input" | "output", name: string, tensors = [name]): Vertex {
  const [inputs, outputs] = kind === "input" ? [[], tensors] : [tensors, []];
  return { kind, id: idOf(kind, name), name, title: name, detail: "", family: "move", scope: [], inputs, outputs };
}

export class Network {
  readonly vertices: Vertex[]; // In topological order, as far as cycles allow.
  readonly byId = new Map<string, Vertex>();
  readonly producers = new Map<string, Vertex>();
  readonly readers = new Map<string, Vertex[]>();

  constructor(
    vertices: Vertex[],
    readonly types: Map<string, string>,
  ) {
    for (const vertex of vertices) {
      this.byId.set(vertex.id, vertex);
      for (const tensor of vertex.outputs) if (tensor) this.producers.set(tensor, vertex);
      for (const tensor of new Set(vertex.inputs)) if (tensor) push(this.readers, tensor, vertex);
    }
    this.vertices = this.sorted(vertices);
  }

  before(vertex: Vertex): Vertex[] {
    return vertex.inputs.flatMap((tensor) => this.producers.get(tensor) ?? []);
  }

  after(vertex: Vertex): Vertex[] {
    return vertex.outputs.flatMap((tensor) => this.readers.get(tensor) ?? []);
  }

  /** Everything that can be reached from `starts`, themselves included. */
  reach(starts: Vertex[], direction: "before" | "after"): Set<Vertex> {
    const reached = new Set(starts);
    for (const vertex of reached) for (const next of this[direction](vertex)) reached.add(next);
    return reached;
  }

  /** The vertices on a shortest way from each origin down to `end`. */
  pathsTo(end: Vertex, origins: Vertex[]): Set<Vertex> {
    const towardsEnd = new Map<Vertex, Vertex | undefined>([[end, undefined]]);
    for (const vertex of towardsEnd.keys()) {
      for (const producer of this.before(vertex)) if (!towardsEnd.has(producer)) towardsEnd.set(producer, vertex);
    }
    const path = new Set([end]);
    for (const origin of origins) {
      for (let step: Vertex | undefined = origin; step; step = towardsEnd.get(step)) path.add(step);
    }
    return path;
  }

  // Depth first, which leaves a sorted list as it is. The stack is explicit, as a chain may be 100,000 long.
  private sorted(vertices: Vertex[]): Vertex[] {
    const order: Vertex[] = [];
    const seen = new Set<Vertex>();
    for (const root of vertices) {
      if (seen.has(root)) continue;
      seen.add(root);
      const stack = [{ vertex: root, next: 0 }];
      for (let top = stack.at(-1); top; top = stack.at(-1)) {
        if (top.next === top.vertex.inputs.length) {
          order.push(top.vertex);
          stack.pop();
          continue;
        }
        const producer = this.producers.get(top.vertex.inputs[top.next++]);
        if (producer && !seen.has(producer)) {
          seen.add(producer);
          stack.push({ vertex: producer, next: 0 });
        }
      }
    }
    return order;
  }
}
