// One-click remedies for the checker's findings.
import type { Diagnostic, Edit, Transform } from "../contract";
import type { ModelNetwork } from "../graph/model_network";
import { idOf, type Vertex } from "../graph/network";
import { parseType } from "../ui/format";
import { Planner, weightEdit } from "./planner";

export type Fix = { title: string } & ({ edits: Edit[] } | { transform: Transform });

const ONNX_TYPES = new Map(Object.entries({ f32: 1, u8: 2, i8: 3, i32: 6, i64: 7, f16: 10, f64: 11, bf16: 16 }));

function refit(model: ModelNetwork, vertex: Vertex): Fix[] {
  const planner = new Planner(model, model.homeOf([vertex]));
  const misfits = planner.misfits(planner.entry(vertex).node);
  if (misfits.length === 0) return [];
  const changes = misfits.map(([name, { sizes }]) => `${name} as ${sizes.join("×")}`).join(", ");
  return [{ title: `Initialise ${changes}`, edits: misfits.map(([name, fitted]) => weightEdit(name, fitted)) }];
}

function insertBefore(model: ModelNetwork, vertex: Vertex, slot: number, op: string, to?: number): Edit[] {
  const planner = new Planner(model, model.homeOf([vertex]));
  const name = planner.freshNode(op);
  const output = planner.fresh(`${name}_out`);
  const attributes = to === undefined ? [] : [{ name: "to", type: "int" as const, text: String(to) }];
  planner.setInput(vertex, slot, output);
  const inputs = [vertex.inputs[slot]];
  return [...planner.edits, { do: "add_node", name, op, domain: "", inputs, outputs: [output], attributes }];
}

function flatten(model: ModelNetwork, vertex: Vertex): Fix[] {
  const rank = parseType(model.network.types.get(vertex.inputs[0]))?.sizes.length ?? 0;
  if (vertex.title !== "Gemm" || rank <= 2) return [];
  return [{ title: `Flatten ${vertex.inputs[0]}`, edits: insertBefore(model, vertex, 0, "Flatten") }];
}

function cast(model: ModelNetwork, vertex: Vertex, { labels }: Diagnostic): Fix[] {
  const dtypes = vertex.inputs.map((name) => parseType(model.network.types.get(name))?.dtype);
  const slots = labels.map(({ tensor }) => vertex.inputs.indexOf(tensor ?? "")).filter((slot) => slot >= 0);
  const [first, second] = slots.toSorted((a, b) => a - b);
  const dtype = dtypes[first] ?? "";
  const to = ONNX_TYPES.get(dtype);
  if (slots.length < 2 || to === undefined || dtypes[second] === dtype) return [];
  return [
    { title: `Cast ${vertex.inputs[second]} to ${dtype}`, edits: insertBefore(model, vertex, second, "Cast", to) },
  ];
}

/** The checker's "did you mean" is the one known tensor that its remedies name. */
function reconnect(model: ModelNetwork, vertex: Vertex, { help }: Diagnostic): Fix[] {
  const isDefined = (name: string): boolean => model.network.producers.has(name) || model.weights.has(name);
  const slot = vertex.inputs.findIndex((name) => name !== "" && !isDefined(name));
  const meant = help.flatMap((text) => text.split("`").filter((_, index) => index % 2 === 1)).find(isDefined);
  if (slot < 0 || meant === undefined) return [];
  const planner = new Planner(model, model.homeOf([vertex]));
  planner.setInput(vertex, slot, meant);
  return [{ title: `Read ${meant} instead`, edits: planner.edits }];
}

export function fixesFor(model: ModelNetwork, diagnostic: Diagnostic, target: string): Fix[] {
  if (diagnostic.code === "nodes-out-of-order") return [{ title: "Sort the nodes", transform: { sort: true } }];
  if (diagnostic.help.some((text) => text.includes("--fix-for"))) {
    return [{ title: `Rewrite the model for ${target}`, transform: { fix_for: target } }];
  }
  const vertex = model.network.byId.get(idOf("node", diagnostic.node ?? ""));
  if (!vertex || diagnostic.severity !== "error") return [];
  if (diagnostic.code === "type-mismatch") return cast(model, vertex, diagnostic);
  if (diagnostic.code === "undefined-tensor") return reconnect(model, vertex, diagnostic);
  return [...flatten(model, vertex), ...refit(model, vertex)];
}
