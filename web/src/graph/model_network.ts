// An ONNX model as a network. A subgraph becomes a group that feeds its If or Loop.
import type { Graph, GraphPath, Model, OnnxNode, Weight } from "../contract";
import { shapeText, shortName } from "../ui/format";
import { familyOf } from "./families";
import { idOf, Network, terminal, type Vertex } from "./network";

export interface NodeEntry {
  node: OnnxNode;
  index: number; // In its own graph.
}

/** The main graph, or a subgraph. */
export interface Home {
  graph: Graph;
  path: GraphPath;
}

/** "/layer1/layer1.0/conv1/Conv" lies in layer1, layer1.0, conv1. */
function scopeOf(node: OnnxNode): string[] {
  return node.scope ?? node.name.split("/").slice(0, -1).filter(Boolean);
}

/** An exporter's optimiser makes nodes with no module. They join the one that surrounds them. */
function adoptStrays(vertices: Vertex[]): void {
  let previous = -1;
  vertices.forEach(({ scope }, index) => {
    if (scope.length === 0) return;
    if (previous >= 0 && index > previous + 1) {
      const depth = scope.findIndex((part, level) => part !== vertices[previous].scope[level]);
      for (const stray of vertices.slice(previous + 1, index)) stray.scope = depth < 0 ? scope : scope.slice(0, depth);
    }
    previous = index;
  });
}

export class ModelNetwork {
  readonly network: Network;
  readonly nodes = new Map<string, NodeEntry>(); // By vertex.
  readonly weights = new Map<string, Weight>();
  readonly plumbing = new Set<Vertex>(); // Constants and shape arithmetic.
  readonly main: Home;
  private readonly homes = new Map<Vertex, Home>(); // Of those in subgraphs.
  private readonly originals = new Map<string, string>(); // Of the tensors that were renamed.
  private readonly types: Map<string, string>;
  private readonly defined = new Set<string>();

  constructor(readonly model: Model) {
    this.types = new Map(model.types);
    const { graph } = model;
    for (const { name, type } of [...graph.inputs, ...graph.outputs]) {
      if (type && !this.types.has(name)) this.types.set(name, type);
    }
    this.main = { graph, path: [] };
    const inner = this.addGraph(this.main, undefined, new Map());
    const inputs = graph.inputs
      .filter(({ name }) => !this.weights.has(name))
      .map(({ name }) => terminal("input", name));
    const outputs = graph.outputs.map(({ name }) => terminal("output", name));
    this.network = new Network([...inputs, ...inner, ...outputs], this.types);
    this.findPlumbing();
  }

  /** The node, or else the maker of the tensor, that a diagnostic means by `name`. */
  resolve(name: string): Vertex | undefined {
    const { byId, producers, readers } = this.network;
    return byId.get(idOf("node", name)) ?? producers.get(name) ?? readers.get(name)?.[0];
  }

  /** The outermost graph that holds any of these. */
  homeOf(vertices: Vertex[]): Home {
    const homes = vertices.map((vertex) => this.homes.get(vertex) ?? this.main);
    return homes.reduce(
      (outer, home) => (home.path.length < outer.path.length ? home : outer),
      homes.at(0) ?? this.main,
    );
  }

  /** What the file calls a tensor. */
  inFile(tensor: string): string {
    return this.originals.get(tensor) ?? tensor;
  }

  /** Those of a short weight, or of a Constant node's result. */
  valuesOf(tensor: string): string | undefined {
    const node = this.nodes.get(this.network.producers.get(tensor)?.id ?? "")?.node;
    if (node?.op !== "Constant") return this.weights.get(tensor)?.values?.join(", ");
    const text = node.attributes?.[0]?.text;
    return text?.endsWith("]") ? undefined : text; // A long one gives only its type.
  }

  /** `renamed` tells apart tensors that sibling subgraphs call the same. */
  private addGraph(home: Home, frame: string[] | undefined, outer: Map<string, string>): Vertex[] {
    const { graph } = home;
    const renamed = new Map(outer);
    const locals = [...graph.inputs, ...graph.weights].map(({ name }) => name);
    // Only subgraphs can repeat a name, and listing those of a large graph takes a while.
    const mayClash = frame ?? graph.nodes.some((node) => node.attributes?.some((attribute) => attribute.graph));
    for (const name of new Set(mayClash ? [...locals, ...graph.nodes.flatMap((node) => node.outputs)] : [])) {
      if (name && frame && this.defined.has(name)) {
        const qualified = `${name} in ${frame.join("/")}`;
        renamed.set(name, qualified);
        this.originals.set(qualified, name);
      }
      this.defined.add(name);
    }
    const tensor = (name: string): string => renamed.get(name) ?? name;
    for (const weight of graph.weights) {
      this.weights.set(tensor(weight.name), weight);
      if (weight.type) this.types.set(tensor(weight.name), weight.type);
    }

    const own = graph.nodes.map((node, index) => this.addNode(node, index, tensor));
    if (frame) for (const vertex of own) vertex.scope = frame;
    else adoptStrays(own);
    const ports = (kind: "input" | "output"): Vertex[] =>
      (frame ? graph[`${kind}s`] : []).map(({ name, type }) => {
        if (type && !this.types.has(tensor(name))) this.types.set(tensor(name), type);
        const id = idOf(kind, `${name} in ${frame?.join("/") ?? ""}`);
        return { ...terminal(kind, name, [tensor(name)]), id, scope: frame ?? [] };
      });
    const body = own.flatMap((vertex, index) => [...this.addSubgraphs(home, index, vertex, renamed), vertex]);
    const [inputs, outputs] = [ports("input"), ports("output")];
    if (frame) for (const vertex of [...inputs, ...own, ...outputs]) this.homes.set(vertex, home);
    return [...inputs, ...body, ...outputs];
  }

  private addSubgraphs(home: Home, index: number, owner: Vertex, renamed: Map<string, string>): Vertex[] {
    const node = home.graph.nodes[index];
    return (node.attributes ?? []).flatMap(({ name, graph }) => {
      if (!graph) return [];
      const frame = [...owner.scope, `${shortName(node.name)}: ${name}`];
      const path = [...home.path, { node: index, attribute: name }];
      const vertices = this.addGraph({ graph, path }, frame, renamed);
      for (const result of vertices.filter(({ kind, scope }) => kind === "output" && scope === frame)) {
        result.outputs = [result.id];
        owner.inputs.push(result.id);
      }
      return vertices;
    });
  }

  private addNode(node: OnnxNode, index: number, tensor: (name: string) => string): Vertex {
    let id = idOf("node", node.name);
    for (let copy = 2; this.nodes.has(id); copy++) id = idOf("node", `${node.name} (${copy})`);
    this.nodes.set(id, { node, index });
    const inputs = node.inputs.map(tensor);
    const outputs = node.outputs.map(tensor);
    const weight = inputs.map((name) => this.weights.get(name)).find((found) => found !== undefined);
    const constant = node.op === "Constant" ? node.attributes?.[0]?.text : undefined;
    const values = weight?.values && weight.values.length <= 4 ? weight.values.join(", ") : undefined;
    const detail = constant ?? (values && `[${values}]`) ?? (weight && `⟨${shapeText(weight.type)}⟩`) ?? "";
    const { name, op } = node;
    return { kind: "node", id, name, title: op, detail, family: familyOf(op), scope: scopeOf(node), inputs, outputs };
  }

  private findPlumbing(): void {
    const { network, plumbing, weights } = this;
    const isSettled = (tensor: string): boolean => {
      const producer = network.producers.get(tensor);
      return producer ? plumbing.has(producer) : weights.has(tensor);
    };
    for (const vertex of network.vertices) {
      const inputs = vertex.inputs.filter(Boolean);
      const isSource = vertex.title === "Constant" || vertex.title === "Shape" || vertex.title === "Size";
      if (vertex.kind === "node" && (isSource || (inputs.length > 0 && inputs.every(isSettled)))) plumbing.add(vertex);
    }
    // What no visible node reads, or what makes an output, is the point of the model and stays.
    for (const vertex of network.vertices) {
      const readers = plumbing.has(vertex) ? network.after(vertex) : undefined;
      if (readers && (readers.length === 0 || readers.some(({ kind }) => kind === "output"))) plumbing.delete(vertex);
    }
  }
}
