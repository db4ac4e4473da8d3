// The geometry of a grouped network. Each open group is laid out alone, and is one block with ports to its parent.
import type { Group, Item } from "../graph/groups";
import { push } from "../ui/collections";
import type { Block, End, Link } from "./cells";
import { layOut, type Rect, type Route } from "./layered";
import { GROUP_HEADER, GROUP_PADDING, headerWidth, sizeOf } from "./sizes";

export interface Box extends Rect {
  item: Item;
  inner: Level | undefined; // Present where the item is an open group.
}

export interface Wire extends Route {
  tensors: string[]; // Several, where they all run between the same closed blocks.
  labelled: boolean;
}

export interface Level {
  width: number;
  height: number;
  origin: { x: number; y: number }; // Boxes and wires are relative to this.
  boxes: Box[];
  wires: Wire[];
  entries: Map<string, number>; // Where each tensor crosses the top edge.
  exits: Map<string, number>;
}

function layOutLevel(group: Group, isRoot: boolean, isOpen: (group: Group) => boolean): Level {
  const entering = isRoot ? [] : group.inputs;
  const leaving = isRoot ? [] : group.outputs;
  const inners = group.children.map((item) =>
    item.kind === "group" && isOpen(item) ? layOutLevel(item, false, isOpen) : undefined,
  );
  const blocks: Block[] = [
    ...entering.map((): Block => ({ width: 0, height: 0, pin: "top" })),
    ...group.children.map((item, index): Block => {
      const { width, height } = inners[index] ?? sizeOf(item);
      return item.kind === "input" && isRoot ? { width, height, pin: "top" } : { width, height };
    }),
    ...leaving.map((): Block => ({ width: 0, height: 0, pin: "bottom" })),
  ];
  const firstChild = entering.length;
  const firstExit = firstChild + group.children.length;

  const sources = new Map<string, End>(entering.map((tensor, block) => [tensor, { block, offset: 0 }]));
  const targets = new Map<string, End[]>();
  group.children.forEach((item, index) => {
    const inner = inners[index];
    const end = (x: number | undefined): End => ({
      block: firstChild + index,
      offset: inner && x !== undefined ? x - inner.width / 2 : undefined,
    });
    for (const tensor of item.outputs) sources.set(tensor, end(inner?.exits.get(tensor)));
    for (const tensor of new Set(item.inputs)) push(targets, tensor, end(inner?.entries.get(tensor)));
  });
  leaving.forEach((tensor, index) => {
    push(targets, tensor, { block: firstExit + index, offset: 0 });
  });

  const bundles = new Map<string, Link & { tensors: string[] }>();
  for (const [tensor, from] of sources) {
    const to = targets.get(tensor);
    if (!to) continue;
    const key = [from, ...to].map((end) => `${end.block}@${end.offset ?? ""}`).join();
    const bundle = bundles.get(key);
    if (bundle) bundle.tensors.push(tensor);
    else bundles.set(key, { from, to, tensors: [tensor] });
  }
  const links = [...bundles.values()];
  const placed = layOut(blocks, links);

  const hasLabels = inners.includes(undefined); // They reach beyond the boxes.
  const width = isRoot
    ? placed.width
    : Math.max(placed.width + (hasLabels ? 6 : 2) * GROUP_PADDING, headerWidth(group));
  const top = isRoot ? 0 : GROUP_HEADER + (entering.length > 0 ? -GROUP_PADDING / 2 : GROUP_PADDING / 2);
  const left = (width - placed.width) / 2;
  const height = top + placed.height + (isRoot || leaving.length > 0 ? 0 : GROUP_PADDING);
  const ports = (tensors: string[], first: number): Map<string, number> =>
    new Map(tensors.map((tensor, index) => [tensor, left + placed.boxes[first + index].x]));

  // One shape is written under each block: that of the tensor which is read soonest.
  const labelled = new Map<number, Link>();
  for (const link of links) {
    const rival = labelled.get(link.from.block);
    if (!rival || link.to[0].block < rival.to[0].block) labelled.set(link.from.block, link);
  }
  return {
    width,
    height,
    origin: { x: left, y: top },
    boxes: group.children.map((item, index) => ({ ...placed.boxes[firstChild + index], item, inner: inners[index] })),
    wires: links.map((link, index) => ({
      ...placed.routes[index],
      tensors: link.tensors,
      labelled: link.from.offset === undefined && labelled.get(link.from.block) === link,
    })),
    entries: ports(entering, 0),
    exits: ports(leaving, firstExit),
  };
}

export class Scene {
  readonly root: Level;
  readonly rects = new Map<string, Rect>(); // Of every item that is drawn, in the scene's coordinates.

  constructor(root: Group, isOpen: (group: Group) => boolean) {
    this.root = layOutLevel(root, true, isOpen);
    this.collect(this.root, 0, 0);
  }

  private collect(level: Level, left: number, top: number): void {
    for (const box of level.boxes) {
      const [x, y] = [left + level.origin.x + box.x, top + level.origin.y + box.y];
      this.rects.set(box.item.id, { x, y, width: box.width, height: box.height });
      if (box.inner) this.collect(box.inner, x, y);
    }
  }
}
