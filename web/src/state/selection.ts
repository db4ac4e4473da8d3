// What is selected, and what lights up with it in each pane.
import { batch, computed, signal } from "@preact/signals";
import type { Diagnostic } from "../contract";
import { idOf, splitId, type Vertex } from "../graph/network";
import { unique } from "../ui/collections";
import type { Pane } from "./pane";
import type { Tab } from "./tab";
import { compared, shownPanes } from "./workspace";

export interface Selection {
  pane: Pane;
  id: string; // A vertex, a group or a tensor.
  trace?: "before" | "after";
}

export interface Highlight {
  selected: string | undefined;
  lit: Set<string>; // Vertices, and the groups around them.
  tensors: Set<string>;
  origins: Set<string>; // Where the way back from a fault ends.
  mood: "plain" | "trace" | "fault"; // In the last two, everything else fades.
}

const chosen = signal<Selection | undefined>(undefined);

/** A selection lapses when its document is out of sight, or when an edit removes it. */
export const selection = computed(() => {
  const value = chosen.value;
  const isShown = shownPanes.value.some(({ tab }) => tab === value?.pane.tab);
  return value && isShown && value.pane.verticesOf(value.id).length > 0 ? value : undefined;
});

/** The pane that the keyboard acts on. */
export const activePane = computed(() => {
  const panes = shownPanes.value;
  return panes.find((pane) => pane === chosen.value?.pane) ?? panes.at(0);
});

function faultOf({ pane, id }: Selection): Diagnostic | undefined {
  const problems = pane.side === "model" ? pane.tab.problems.value.get(id) : undefined;
  return problems?.find(({ severity, origins }) => severity === "error" && origins.length > 0);
}

/** What corresponds to the selection in another pane. */
function echoIn(other: Pane, { pane, id }: Selection): string[] {
  const item = pane.item(id);
  if (!item) return [];
  const vertices = pane.verticesOf(id);
  const comparison = compared.value;
  if (other.tab === pane.tab) return pane.tab.counterparts(vertices);
  if (!comparison) return [];
  const [here, there] = pane === comparison.a ? (["a", "b"] as const) : (["b", "a"] as const);
  const names = new Set(vertices.map(({ name }) => name));
  const rows = comparison.rows.filter((row) => row[here].some((name) => names.has(name)));
  return unique(rows.flatMap((row) => row[there])).map((name) => idOf(other.side === "model" ? "node" : "layer", name));
}

export function select(pane: Pane, id: string | undefined, reveal = true): void {
  batch(() => {
    const value = { pane, id: id ?? "" };
    chosen.value = value;
    if (id === undefined) return;
    if (!shownPanes.value.includes(pane)) pane.tab.arrangement.value = "both";
    const fault = faultOf(value);
    const own = pane.item(id)
      ? [id]
      : pane
          .verticesOf(id)
          .slice(0, 1)
          .map((vertex) => vertex.id);
    if (fault) pane.reveal(pane.tab.trail(fault).map((vertex) => vertex.id));
    else if (reveal) pane.reveal(own);
    for (const other of shownPanes.value) if (other !== pane) other.reveal(echoIn(other, value).slice(0, 24));
  });
}

export function togglePlumbing({ panes, showsPlumbing }: Tab): void {
  const anchor = selection.value?.pane === panes.model ? selection.value.id : undefined;
  panes.model.steadily(anchor, () => (showsPlumbing.value = !showsPlumbing.value));
}

export function trace(direction: "before" | "after"): void {
  const value = selection.value;
  if (value) chosen.value = { pane: value.pane, id: value.id, ...(value.trace !== direction && { trace: direction }) };
}

function litWith(value: Selection): { vertices: Vertex[]; fault?: Diagnostic } {
  const { pane, id, trace: direction } = value;
  const { kind, name } = splitId(id);
  const own = pane.verticesOf(id);
  if (direction) {
    const isMaker = (vertex: Vertex): boolean => vertex.outputs.includes(name);
    const starts = kind === "tensor" ? own.filter((vertex) => isMaker(vertex) === (direction === "before")) : own;
    return { vertices: [...pane.network.value.reach(starts, direction)] };
  }
  const fault = faultOf(value);
  if (fault) return { vertices: pane.tab.trail(fault), fault };
  return { vertices: kind === "tensor" ? own : [] };
}

export function highlightIn(pane: Pane): Highlight {
  const highlight: Highlight = {
    selected: undefined,
    lit: new Set(),
    tensors: new Set(),
    origins: new Set(),
    mood: "plain",
  };
  const value = selection.value;
  if (!value) return highlight;
  const light = (ids: string[]): void => {
    for (const id of ids) {
      highlight.lit.add(id);
      for (const group of pane.hierarchy.value.ancestors(id)) highlight.lit.add(group.id);
    }
  };
  if (value.pane !== pane) {
    light(echoIn(pane, value));
    return highlight;
  }

  const { vertices, fault } = litWith(value);
  const item = pane.item(value.id);
  light(vertices.map(({ id }) => id));
  highlight.selected = value.id;
  highlight.mood = value.trace ? "trace" : vertices.length > 1 && fault ? "fault" : "plain";
  for (const vertex of fault ? vertices : []) {
    if (!pane.network.value.before(vertex).some(({ id }) => highlight.lit.has(id))) highlight.origins.add(vertex.id);
  }
  if (!item) highlight.tensors.add(splitId(value.id).name);
  if (highlight.mood === "plain") {
    for (const tensor of item ? [...item.inputs, ...item.outputs] : []) highlight.tensors.add(tensor);
    return highlight;
  }
  const made = new Set(vertices.flatMap(({ outputs }) => outputs));
  for (const tensor of vertices.flatMap(({ inputs }) => inputs)) if (made.has(tensor)) highlight.tensors.add(tensor);
  return highlight;
}
