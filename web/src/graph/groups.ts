// Nests vertices by module. A group is an unbroken run of the topological order, so groups never form a cycle.
import { push, unique } from "../ui/collections";
import { idOf, type Network, type Vertex } from "./network";

export interface Group {
  kind: "group";
  id: string;
  title: string;
  children: Item[];
  vertices: Vertex[]; // At any depth.
  inputs: string[]; // The tensors that cross its border.
  outputs: string[];
  signature: number; // Equal for groups of the same operators in the same order.
  repeat?: { index: number; count: number };
}

export type Item = Vertex | Group;

const MOST_CHILDREN = 200; // A longer level is cut into parts.
const PART_SIZE = 64;
const FEW_VERTICES = 48; // So few read better without frames around their smallest modules.
const OPEN_BUDGET = 72; // Groups start open, depth by depth, while no more than this many items show.

function hashed(seed: number, text: string): number {
  let hash = seed;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 16777619);
  return hash;
}

function markRepeats(items: Item[]): void {
  const alike = new Map<number, Group[]>();
  for (const item of items) if (item.kind === "group") push(alike, item.signature, item);
  for (const groups of alike.values()) {
    if (groups.length > 1)
      groups.forEach((group, index) => (group.repeat = { index: index + 1, count: groups.length }));
  }
}

export class Hierarchy {
  readonly root: Group;
  readonly groups = new Map<string, Group>();
  readonly parents = new Map<string, Group>(); // By the child's id. The root is nobody's parent.
  readonly openAtFirst = new Set<string>();
  private readonly positions: Map<Vertex, number>;

  /** `shown` is a part of the network's vertices, in their order. */
  constructor(
    private readonly network: Network,
    private readonly shown: Vertex[],
  ) {
    this.positions = new Map(shown.map((vertex, position) => [vertex, position]));
    const children = this.inParts(this.nest(0, shown.length, 0), "");
    this.root = { kind: "group", id: "", title: "", children, vertices: shown, inputs: [], outputs: [], signature: 0 };
    this.chooseOpen();
  }

  shows(vertex: Vertex): boolean {
    return this.positions.has(vertex);
  }

  /** From the innermost outwards. */
  ancestors(id: string): Group[] {
    const found: Group[] = [];
    for (let group = this.parents.get(id); group; group = this.parents.get(group.id)) found.push(group);
    return found;
  }

  private nest(begin: number, end: number, depth: number): Item[] {
    const items: Item[] = [];
    for (let first = begin; first < end;) {
      const { scope } = this.shown[first];
      let last = first + 1;
      while (depth < scope.length && last < end && this.shown[last].scope[depth] === scope[depth]) last++;
      const children = last - first === 1 ? [this.shown[first]] : this.nest(first, last, depth + 1);
      const path = scope.slice(0, depth + 1).join("/");
      const wrapsAll = last - first >= this.shown.length * 0.9 && this.shown.length <= FEW_VERTICES;
      if (children.length === 1 || wrapsAll) items.push(...children);
      else items.push(this.group(path, scope[depth], this.inParts(children, path)));
      first = last;
    }
    markRepeats(items);
    return items;
  }

  private inParts(items: Item[], path: string): Item[] {
    const inner = items.filter((item) => item.kind !== "input" && item.kind !== "output");
    if (inner.length <= MOST_CHILDREN) return items;
    const parts: Item[] = items.filter((item) => item.kind === "input");
    const namesOf = (item: Item): string[] => (item.kind === "group" ? item.title.split(" … ") : [item.name]);
    for (let first = 0; first < inner.length; first += PART_SIZE) {
      const children = inner.slice(first, first + PART_SIZE);
      const title = [namesOf(children[0])[0], namesOf(children[children.length - 1]).at(-1)].join(" … ");
      parts.push(this.group(`${path}/${title}`, title, children));
    }
    return this.inParts([...parts, ...items.filter((item) => item.kind === "output")], path);
  }

  private group(path: string, title: string, children: Item[]): Group {
    let id = idOf("group", path);
    for (let call = 2; this.groups.has(id); call++) id = idOf("group", `${path} (${call})`);
    const vertices = children.flatMap((item) => (item.kind === "group" ? item.vertices : item));
    const members = new Set(vertices);
    const isOutside = (vertex: Vertex | undefined): boolean => !!vertex && this.shows(vertex) && !members.has(vertex);
    const { producers, readers } = this.network;
    const group: Group = {
      kind: "group",
      id,
      title,
      children,
      vertices,
      inputs: unique(children.flatMap((item) => item.inputs)).filter((tensor) => isOutside(producers.get(tensor))),
      outputs: children.flatMap((item) => item.outputs).filter((tensor) => readers.get(tensor)?.some(isOutside)),
      signature: vertices.reduce((hash, vertex) => hashed(hash, vertex.title), 2166136261),
    };
    this.groups.set(id, group);
    for (const child of children) this.parents.set(child.id, group);
    return group;
  }

  private chooseOpen(): void {
    let count = this.root.children.length;
    for (let level = this.root.children; level.length > 0;) {
      const groups = level.filter((item) => item.kind === "group");
      level = groups.flatMap((group) => group.children);
      count += level.length - groups.length;
      if (count > OPEN_BUDGET && groups.length > 1) return;
      for (const group of groups) this.openAtFirst.add(group.id);
    }
  }
}
