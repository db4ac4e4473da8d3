// Turns what the user means into a batch of plain edits for the server.
import type { Attribute, Edit, OnnxNode, Operator } from "../contract";
import type { Home, ModelNetwork, NodeEntry } from "../graph/model_network";
import type { Vertex } from "../graph/network";
import { parseType } from "../ui/format";
import { type Fitted, fittedWeights, startingAttributes } from "./fit";

export function weightEdit(name: string, { dtype, sizes, values }: Fitted): Edit {
  const type = `${dtype}[${sizes.join(",")}]`;
  return {
    do: "set_weight",
    name,
    type,
    ...(values === undefined ? { fill: "random" } : { fill: "values", text: values }),
  };
}

function claim(taken: Set<string>, wish: string, stem = wish): string {
  let name = wish;
  for (let count = 2; taken.has(name); count++) name = `${stem}${count}`;
  taken.add(name);
  return name;
}

export class Planner {
  readonly edits: Edit[] = [];
  private readonly tensors: Set<string>;
  private readonly nodes: Set<string>;

  /** All edits of one batch are about one graph. */
  constructor(
    readonly model: ModelNetwork,
    readonly home: Home,
  ) {
    const { producers, vertices } = model.network;
    this.tensors = new Set([...producers.keys(), ...model.weights.keys()]);
    this.nodes = new Set(vertices.map(({ name }) => name));
  }

  /** The edits, with tensors named as the file has them. */
  batch(): Edit[] {
    const inFile = (name: string): string => this.model.inFile(name);
    return this.edits.map((edit) => ({
      ...edit,
      ...("name" in edit && edit.name && { name: inFile(edit.name) }),
      ...("to" in edit && { to: inFile(edit.to) }),
      ...("inputs" in edit && edit.inputs && { inputs: edit.inputs.map(inFile) }),
      ...("outputs" in edit && edit.outputs && { outputs: edit.outputs.map(inFile) }),
    }));
  }

  fresh(tensor: string): string {
    return claim(this.tensors, tensor);
  }

  /** "conv1", "conv2", ... */
  freshNode(op: string): string {
    return claim(this.nodes, `${op.toLowerCase()}1`, op.toLowerCase());
  }

  /** Returns the new node's name. Unless it is a branch, it takes over the readers of `tensor`. */
  add(operator: Operator, tensor: string | undefined, isBranch: boolean, attributes?: Attribute[]): string {
    const name = this.freshNode(operator.name);
    const type = parseType(this.model.network.types.get(tensor ?? ""));
    const ends = tensor && operator.inputs.length > 0 && !isBranch ? this.splice(tensor, `${name}_out`) : undefined;
    const required = operator.inputs.filter(({ option }) => option !== "optional");
    const inputs = required.map((_, slot) => (slot === 0 ? (ends?.from ?? tensor ?? "") : ""));
    const node = {
      name,
      op: operator.name,
      inputs,
      outputs: [],
      attributes: attributes ?? startingAttributes(operator.name, type),
    };
    for (const fitted of this.fitted(node, this.model.network.types.get(tensor ?? ""))) {
      if (fitted.slot > inputs.length) continue;
      inputs[fitted.slot] = this.fresh(`${name}.${fitted.role}`);
      this.edits.push(weightEdit(inputs[fitted.slot], fitted));
    }
    const results = operator.outputs.filter(({ option }, index) => index === 0 || option !== "optional");
    const outputs = results.map((_, index) => (index === 0 && ends ? ends.to : this.fresh(`${name}_out`)));
    if (this.home.graph.outputs.length === 0) {
      outputs[0] = this.model.network.readers.has(tensor ?? "") && ends ? ends.to : this.fresh("output");
      this.edits.push({ do: "add_output", name: outputs[0] });
    }
    this.edits.push({ do: "add_node", ...node, domain: operator.domain, outputs });
    return name;
  }

  /** The weights that would suit a node. `resized` overrides the type of one of them. */
  fitted(
    node: OnnxNode,
    inputType = this.model.network.types.get(node.inputs[0]),
    resized?: [string, string],
  ): Fitted[] {
    const input = parseType(inputType);
    const typeOf = (name: string) =>
      this.model.weights.has(name) && resized?.[0] === name ? resized[1] : this.model.weights.get(name)?.type;
    const situation = input && {
      input,
      opset: this.model.model.opset,
      attribute: (name: string) =>
        node.attributes
          ?.find((other) => other.name === name)
          ?.text.split(",")
          .map(Number),
      weight: (slot: number) => parseType(typeOf(node.inputs[slot]))?.sizes.map(Number),
    };
    return situation ? fittedWeights(node.op, situation) : [];
  }

  /** Those of a node's weights whose sizes do not suit it, by name. */
  misfits(node: OnnxNode, resized?: [string, string]): [string, Fitted][] {
    return this.fitted(node, undefined, resized).flatMap((fitted): [string, Fitted][] => {
      const name = node.inputs[fitted.slot];
      const sizes = parseType(this.model.weights.get(name)?.type)?.sizes;
      return sizes && name !== resized?.[0] && sizes.join() !== fitted.sizes.join() ? [[name, fitted]] : [];
    });
  }

  setInput(vertex: Vertex, slot: number, tensor: string): void {
    const { node, index } = this.entry(vertex);
    const length = Math.max(slot + 1, node.inputs.length);
    const inputs = Array.from({ length }, (_, at) => (at === slot ? tensor : (node.inputs.at(at) ?? "")));
    while (inputs.at(-1) === "") inputs.pop();
    this.edits.push({ do: "set_node", node: index, inputs });
  }

  /** Joins the readers of what is removed to its input, and takes along the plumbing that only it used. */
  remove(vertices: Vertex[]): void {
    const { network, plumbing } = this.model;
    const gone = new Set(vertices.filter((vertex) => this.holds(vertex)));
    const { from, to } = this.ends([...gone]);
    for (const vertex of network.vertices.toReversed()) {
      if (plumbing.has(vertex) && network.after(vertex).every((reader) => gone.has(reader))) gone.add(vertex);
    }
    for (const vertex of gone) {
      if (this.holds(vertex)) this.edits.push({ do: "remove_node", node: this.entry(vertex).index });
    }
    if (to === undefined) return;
    if (from !== undefined) this.edits.push({ do: "reroute", name: to, to: from });
    if (!this.isOutput(to)) return;
    if (from !== undefined && this.holds(network.producers.get(from)) && !this.isOutput(from)) {
      this.edits.push({ do: "rename_tensor", name: from, to });
    } else if (from !== undefined && this.home !== this.model.main) {
      // Its If or Loop still needs the result.
      const [name, op] = [this.freshNode("Identity"), "Identity"];
      this.edits.push({ do: "add_node", name, op, domain: "", inputs: [from], outputs: [to], attributes: [] });
    } else {
      this.edits.push({ do: "remove_output", name: to });
    }
  }

  /** Copies nodes with their weights and plumbing, after `tensor` if one is given. Returns the last copy's name. */
  paste(vertices: Vertex[], tensor: string | undefined): string | undefined {
    const { network, plumbing, weights } = this.model;
    const copied = new Set(vertices);
    for (const vertex of copied) for (const maker of network.before(vertex)) if (plumbing.has(maker)) copied.add(maker);
    if (this.model.homeOf(vertices) !== this.home)
      throw new Error("a copy can go only into the graph that it came from");
    const originals = network.vertices.filter((vertex) => copied.has(vertex) && this.holds(vertex));
    const { from, to = originals.at(-1)?.outputs[0] } = this.ends(vertices);
    const renamed = new Map<string, string>();
    if (tensor !== undefined && from !== undefined && to !== undefined) {
      const ends = this.splice(tensor, `${this.model.inFile(to)}_copy`);
      renamed.set(from, ends.from).set(to, ends.to);
    }
    const read = (name: string): string => {
      if (weights.has(name) && !renamed.has(name)) this.edits.push({ do: "copy_weight", name, to: write(name) });
      return renamed.get(name) ?? name;
    };
    const write = (name: string): string => {
      if (name && !renamed.has(name)) renamed.set(name, this.fresh(`${this.model.inFile(name)}_copy`));
      return renamed.get(name) ?? name;
    };
    // The copies go into a module of their own, beside the one that they came from.
    const depth = Math.min(...vertices.map(({ name }) => name.split("/").length));
    const parts = (vertex: Vertex): string[] => vertex.name.split("/");
    const differing = parts(vertices[0]).findIndex((part, at) => vertices.some((vertex) => parts(vertex)[at] !== part));
    const level = Math.max(0, (differing < 0 ? depth : differing) - 1);
    let name: string | undefined;
    for (const vertex of originals) {
      name = claim(
        this.nodes,
        parts(vertex)
          .map((part, at) => (at === level ? `${part}_copy` : part))
          .join("/"),
      );
      const inputs = vertex.inputs.slice(0, this.entry(vertex).node.inputs.length).map(read);
      this.edits.push({
        do: "copy_node",
        node: this.entry(vertex).index,
        name,
        inputs,
        outputs: vertex.outputs.map(write),
      });
    }
    return name;
  }

  entry(vertex: Vertex): NodeEntry {
    const entry = this.model.nodes.get(vertex.id);
    if (!entry || !this.holds(vertex))
      throw new Error(`${vertex.name} is not a node of the graph that is being edited`);
    return entry;
  }

  isOutput(tensor: string): boolean {
    return this.home.graph.outputs.some(({ name }) => name === this.model.inFile(tensor));
  }

  private holds(vertex: Vertex | undefined): boolean {
    return vertex?.kind === "node" && this.model.homeOf([vertex]) === this.home;
  }

  /** Cuts a tensor in two, for something to go between. The model's inputs and outputs keep their names. */
  private splice(tensor: string, stem: string): { from: string; to: string } {
    const maker = this.model.network.producers.get(tensor);
    if (maker && this.holds(maker) && this.isOutput(tensor)) {
      const from = this.fresh(`${maker.name}_out`);
      const outputs = maker.outputs.map((name) => (name === tensor ? from : name));
      this.edits.push({ do: "set_node", node: this.entry(maker).index, outputs });
      return { from, to: tensor };
    }
    const to = this.fresh(stem);
    this.edits.push({ do: "reroute", name: tensor, to });
    return { from: tensor, to };
  }

  /** The first activation that enters these vertices, and the last tensor that leaves them. */
  private ends(vertices: Vertex[]): { from: string | undefined; to: string | undefined } {
    const { network, plumbing } = this.model;
    const members = new Set(vertices);
    const isOutside = (vertex: Vertex | undefined): boolean =>
      !!vertex && !members.has(vertex) && !plumbing.has(vertex);
    return {
      from: vertices.flatMap(({ inputs }) => inputs).find((name) => isOutside(network.producers.get(name))),
      to: vertices.flatMap(({ outputs }) => outputs).findLast((name) => network.readers.get(name)?.some(isOutside)),
    };
  }
}
