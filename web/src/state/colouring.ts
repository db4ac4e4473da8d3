// What the colours of a pane mean.
import { computed, signal } from "@preact/signals";
import type { Layer } from "../contract";
import type { Item } from "../graph/groups";
import { idOf, type Vertex } from "../graph/network";
import { largest, sum, unique } from "../ui/collections";
import { duration } from "../ui/format";
import type { Pane } from "./pane";
import { compared, shownPanes } from "./workspace";

export const COLOURINGS = {
  differences: "Differences",
  time: "Time",
  error: "Numerical error",
  placement: "Placement",
  precision: "Precision",
  operator: "Operator",
};
export type Colouring = keyof typeof COLOURINGS;

export interface Paint {
  tone: string; // A class that sets the colour.
  heat?: number; // From 0 to 1.
  badge?: string;
}

export interface Painter {
  paint: (item: Item) => Paint;
  legend: { tone: string; label: string }[];
}

const NEUTRAL: Paint = { tone: "neutral" };
const SERIES = 6;
const FIXED_TONES = new Map(Object.entries({ fp32: 0, f32: 0, fp16: 1, f16: 1, int8: 2, i8: 2, gpu: 0, dla: 1 }));

const layersOf = ({ tab }: Pane): Layer[] => tab.document.value.report?.layers ?? [];
const verticesOf = (item: Item): Vertex[] => (item.kind === "group" ? item.vertices : [item]);

function isOffered(colouring: Colouring, pane: Pane): boolean {
  const { errors, placement } = pane.tab.document.value;
  const offered: Record<Colouring, () => boolean> = {
    differences: () => compared.value !== undefined,
    time: () => layersOf(pane).some(({ ms }) => ms !== null),
    error: () => errors.length > 0,
    placement: () => placement.length > 0 || layersOf(pane).some(({ device }) => device === "DLA"),
    precision: () => layersOf(pane).some(({ precision }) => precision !== null),
    operator: () => true,
  };
  return offered[colouring]();
}

export const preferredColouring = signal<Colouring | undefined>(undefined);

export const offeredColourings = computed(() =>
  (Object.keys(COLOURINGS) as Colouring[]).filter((name) => shownPanes.value.some((pane) => isOffered(name, pane))),
);

export const colouring = computed((): Colouring => {
  const [offered, preferred] = [offeredColourings.value, preferredColouring.value];
  if (preferred && offered.includes(preferred)) return preferred;
  return offered.find((name) => name !== "precision") ?? "operator";
});

/** Milliseconds by vertex. A fused layer's time is shared evenly among its nodes that do real work. */
export function timesIn(pane: Pane): Map<string, number> {
  const times = new Map<string, number>();
  const model = pane.tab.model.value;
  for (const [id, { ms, onnx_nodes }] of pane.tab.engine.value?.layers ?? []) {
    const nodes = onnx_nodes.flatMap((name) => model?.network.byId.get(idOf("node", name)) ?? []);
    const working = nodes.filter((vertex) => !model?.plumbing.has(vertex)).map((vertex) => vertex.id);
    const owners = pane.side === "engine" ? [id] : working;
    if (ms !== null) for (const owner of owners) times.set(owner, (times.get(owner) ?? 0) + ms / owners.length);
  }
  return times;
}

function byTime(pane: Pane): Painter {
  const times = timesIn(pane);
  const slowest = largest([...times.values()]);
  const total = sum([...times.values()]);
  return {
    paint(item) {
      const known = verticesOf(item).flatMap(({ id }) => times.get(id) ?? []);
      if (known.length === 0) return NEUTRAL;
      const ms = sum(known);
      const heat = item.kind === "group" ? Math.sqrt(ms / total) : ms / slowest;
      // A node's share is a convention, so only layers and modules show a figure.
      return { tone: "heat", heat: heat || 0, ...(item.kind !== "node" && { badge: duration(ms) }) };
    },
    legend: [{ tone: "heat", label: "more time" }],
  };
}

/** Each vertex's values, through the layers of a node or the nodes of a layer. */
function lookUp<T>(pane: Pane, values: Map<string, T>): (item: Item) => T[] {
  return (item) =>
    verticesOf(item).flatMap((vertex) => {
      const ids = values.has(vertex.id) ? [vertex.id] : pane.tab.counterparts([vertex]);
      return ids.flatMap((id) => values.get(id) ?? []);
    });
}

function byError(pane: Pane): Painter {
  const { errors } = pane.tab.document.value;
  const errorsOf = lookUp(pane, new Map(errors.map(({ node, error }) => [idOf("node", node), error ?? Infinity])));
  return {
    paint(item) {
      const worst = largest(errorsOf(item));
      if (worst < 0) return NEUTRAL;
      const heat = Math.max(0, Math.min(1, (Math.log10(worst) + 5) / 4));
      return { tone: "heat", heat, badge: worst === Infinity ? "not finite" : worst.toExponential(1) };
    },
    legend: [{ tone: "heat", label: "relative error, 1e-5 to 0.1" }],
  };
}

function byCategory(pane: Pane, entries: [string, string | null][]): Painter {
  const values = new Map(entries.filter((entry): entry is [string, string] => entry[1] !== null));
  const names = unique(values.values()).sort();
  const toneOf = (name: string): string =>
    `series-${FIXED_TONES.get(name.toLowerCase()) ?? 3 + (names.indexOf(name) % (SERIES - 3))}`;
  const categoriesOf = lookUp(pane, values);
  return {
    paint(item) {
      const found = unique(categoriesOf(item)).sort();
      if (found.length === 0) return NEUTRAL;
      return { tone: found.length === 1 ? toneOf(found[0]) : "neutral", badge: found.join(" + ") };
    },
    legend: names.map((label) => ({ tone: toneOf(label), label })),
  };
}

function byDifference(pane: Pane): Painter {
  const side = compared.value?.a === pane ? "a" : "b";
  const paints = new Map<string, Paint>();
  const isTimed = compared.value?.rows.some(({ a_ms, b_ms }) => a_ms !== null && b_ms !== null);
  for (const row of compared.value?.rows ?? []) {
    const ratio = row.a_ms && row.b_ms ? row.b_ms / row.a_ms : 1;
    const pace = ratio < 0.95 ? "faster" : ratio > 1.05 ? "slower" : undefined;
    const tone = pace ?? (row.change === "same" ? undefined : row.change);
    if (tone) for (const name of row[side]) paints.set(name, { tone });
  }
  const times = pane.side === "engine" ? byTime(pane) : undefined;
  const labels = { removed: "only left", added: "only right", changed: "changed" };
  const paces: Record<string, string> = isTimed ? { faster: "faster on the right", slower: "slower on the right" } : {};
  const used = new Set([...paints.values()].map(({ tone }) => tone));
  return {
    paint(item) {
      const tones = unique(verticesOf(item).flatMap(({ name }) => paints.get(name)?.tone ?? []));
      const badge = times?.paint(item).badge;
      return { tone: tones.length > 1 ? "changed" : (tones.at(0) ?? "neutral"), ...(badge && { badge }) };
    },
    legend: Object.entries({ ...labels, ...paces }).flatMap(([tone, label]) => (used.has(tone) ? { tone, label } : [])),
  };
}

export function painterFor(pane: Pane): Painter {
  const layers = [...(pane.tab.engine.value?.layers ?? [])];
  const { placement } = pane.tab.document.value;
  switch (colouring.value) {
    case "differences":
      return byDifference(pane);
    case "time":
      return byTime(pane);
    case "error":
      return byError(pane);
    case "precision":
      return byCategory(
        pane,
        layers.map(([id, { precision }]) => [id, precision]),
      );
    case "placement":
      return byCategory(
        pane,
        placement.length > 0
          ? placement.map(({ node, device }) => [idOf("node", node), device])
          : layers.map(([id, { device }]) => [id, device]),
      );
    case "operator":
      return {
        paint: (item) => (item.kind === "node" || item.kind === "layer" ? { tone: item.family } : NEUTRAL),
        legend: [],
      };
  }
}
