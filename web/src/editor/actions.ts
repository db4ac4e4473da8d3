// What the editor's buttons and keys do. The server holds the model and its history, so a reload loses nothing.
import { batch } from "@preact/signals";
import { call } from "../backend";
import type { Document, Edit, Operator, Transform } from "../contract";
import { idOf, splitId, type Vertex } from "../graph/network";
import { select, selection } from "../state/selection";
import type { Tab } from "../state/tab";
import { attempt, dialog, inform, receive } from "../state/workspace";
import { counted } from "../ui/format";
import { Planner } from "./planner";

let queue: Promise<unknown> = Promise.resolve();
let clipboard: { tab: Tab; ids: string[] } | undefined;

/** One request at a time, so that each is planned on the model as the last one left it. */
function inTurn(request: () => Promise<void>): void {
  const turn = queue.then(request);
  queue = turn.catch(() => undefined);
  attempt(() => turn);
}

const selectedId = (tab: Tab): string => (selection.value?.pane === tab.panes.model ? selection.value.id : "");

/** `plan` adds the edits, and may return the id of what to select afterwards. It edits the graph that holds `at`. */
export function edit(tab: Tab, title: string, plan: (planner: Planner) => unknown, at = selectedId(tab)): void {
  inTurn(async () => {
    if (!tab.model.value) return;
    const planner = new Planner(tab.model.value, tab.model.value.homeOf(tab.panes.model.verticesOf(at)));
    const id = plan(planner);
    if (planner.edits.length === 0) return;
    const document = await call("edit", { document: tab.id, title, graph: planner.home.path, edits: planner.batch() });
    batch(() => {
      const pane = tab.panes.model;
      const anchor = selection.value?.pane === pane ? selection.value.id : undefined;
      pane.steadily(anchor, () => receive(document));
      pane.keepWhole();
      if (typeof id === "string") select(pane, id);
    });
  });
}

export function apply(tab: Tab, title: string, ...edits: Edit[]): void {
  edit(tab, title, (planner) => planner.edits.push(...edits));
}

export function transform(tab: Tab, title: string, change: Transform): void {
  inTurn(async () => {
    const { document, summary } = await call("transform", { document: tab.id, title, transform: change });
    receive(document);
    inform(title, summary);
  });
}

export function step(tab: Tab, direction: "undo" | "redo"): void {
  inTurn(async () => {
    if (tab.document.value[direction] !== null) receive(await call(direction, { document: tab.id }));
  });
}

export async function saveAs(tab: Tab, path: string, replace: boolean): Promise<void> {
  await queue;
  const document: Document = await call("save", { document: tab.id, path, replace });
  receive(document);
  inform(`Saved ${document.path ?? path}`);
}

export function save(tab: Tab): void {
  const { path } = tab.document.value;
  if (path === null) dialog.value = "save";
  else attempt(() => saveAs(tab, path, true));
}

function selected(tab: Tab): Vertex[] {
  const value = selection.value;
  return value?.pane === tab.panes.model && value.pane.item(value.id) ? value.pane.verticesOf(value.id) : [];
}

/** The tensor that new nodes go after: the selection's, else the model's last. */
export function insertionPoint(tab: Tab): string | undefined {
  const value = selection.value;
  if (value?.pane === tab.panes.model && !value.pane.item(value.id)) return splitId(value.id).name;
  const last = selected(tab).at(-1) ?? tab.model.value?.network.vertices.at(-1);
  return last?.kind === "output" ? last.inputs[0] : last?.outputs[0];
}

export function addInput(tab: Tab): void {
  const plan = (planner: Planner): string => {
    const name = planner.fresh("input");
    planner.edits.push({ do: "set_input", name, type: "f32[batch,3,32,32]" });
    return idOf("input", name);
  };
  edit(tab, "Add an input", plan, "");
}

export function addOperator(tab: Tab, operator: Operator, isBranch: boolean): void {
  edit(tab, `Add ${operator.name}`, (planner) => idOf("node", planner.add(operator, insertionPoint(tab), isBranch)));
}

/** Takes the first empty input, else a new one where the operator takes any number, else the first. */
export function connect(tab: Tab, sourceId: string, targetId: string): void {
  const plan = (planner: Planner): string | undefined => {
    const [source, target] = [sourceId, targetId].map((id) => planner.model.network.byId.get(id));
    if (!source || target?.kind !== "node" || source === target) return undefined;
    const { node } = planner.entry(target);
    const parameters = tab.operator(node.op, node.domain)?.inputs ?? [];
    const empty = parameters.findIndex(({ option }, slot) => option !== "optional" && !node.inputs[slot]);
    const isVariadic = parameters.at(-1)?.option === "variadic";
    planner.setInput(target, empty >= 0 ? empty : isVariadic ? node.inputs.length : 0, source.outputs[0]);
    return targetId;
  };
  edit(tab, "Connect", plan, targetId);
}

export function removeSelection(tab: Tab): void {
  edit(tab, "Delete", (planner) => {
    const vertices = selected(tab);
    const only = vertices.length === 1 ? vertices[0] : undefined;
    if (only?.kind === "input" || only?.kind === "output")
      planner.edits.push({ do: `remove_${only.kind}`, name: only.name });
    else planner.remove(vertices);
  });
}

export function copySelection(tab: Tab): void {
  const ids = selected(tab).flatMap(({ kind, id }) => (kind === "node" ? id : []));
  if (ids.length === 0) return;
  clipboard = { tab, ids };
  inform(`Copied ${counted(ids.length, "node")}`, ["Select a node, and paste to insert the copy after it."]);
}

export function paste(tab: Tab): void {
  edit(tab, "Paste", (planner) => {
    const vertices =
      clipboard?.tab === tab ? clipboard.ids.flatMap((id) => planner.model.network.byId.get(id) ?? []) : [];
    if (vertices.length === 0) throw new Error("nothing of this model has been copied");
    return idOf("node", planner.paste(vertices, selection.value && insertionPoint(tab)) ?? "");
  });
}
