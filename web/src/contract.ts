// The JSON that src/viewer writes and reads. The page knows nothing else of Cutaway.

export const VERSION = 1;

export interface Diagnostic {
  severity: "error" | "warning" | "note";
  code: string;
  node: string | null;
  message: string;
  labels: { tensor: string | null; type: string | null; message: string }[];
  notes: string[];
  origins: string[];
  help: string[];
}

/** A type reads "f32[batch,3,224,224]". */
export interface NamedType {
  name: string;
  type: string | null;
}

export interface Weight extends NamedType {
  values?: string[]; // Only where they are few.
}

export type AttributeType = "int" | "float" | "string" | "ints" | "floats" | "strings" | "tensor" | "graph" | "other";

export interface Attribute {
  name: string;
  type: AttributeType;
  text: string; // As one would type it: "3, 3". Text keeps 64-bit integers and infinities whole.
  graph?: Graph;
}

export interface OnnxNode {
  name: string; // For an unnamed node, its first output.
  op: string;
  domain?: string;
  inputs: string[];
  outputs: string[];
  attributes?: Attribute[];
  scope?: string[]; // The module path, where the exporter recorded one apart from the name.
  source?: string;
  doc?: string;
}

export interface Graph {
  nodes: OnnxNode[];
  inputs: NamedType[];
  outputs: NamedType[];
  weights: Weight[];
}

export interface Model {
  graph: Graph;
  types: [string, string][]; // As the checker inferred them.
  opset: number;
  parameters: number;
  weight_bytes: number;
  properties: [string, string][];
}

export interface Layer {
  name: string;
  type: string | null;
  onnx_nodes: string[];
  inputs: NamedType[];
  outputs: NamedType[];
  ms: number | null;
  precision: string | null;
  device: string | null;
  flops: number | null;
  bytes: number | null;
  bound: string | null;
  inferred: boolean;
  properties: [string, string][];
  trials: { tactic: string; ms: number | null; remark: string }[];
  tactic: string | null;
  efficiency: number | null;
  source: string | null;
}

/** The part of docs/reports.md's format that the page uses. */
export interface Report {
  runtime: string | null;
  runtime_version: string | null;
  device: string | null;
  precision: string | null;
  status: string | null;
  throughput_qps: number | null;
  compute_ms: { median: number | null; mean: number | null } | null;
  remainder_ms: number | null;
  weight_bytes: number | null;
  activation_bytes: number | null;
  properties: [string, string][];
  inputs: NamedType[];
  outputs: NamedType[];
  bindings: NamedType[];
  layers: Layer[];
  fates: { node: string; fate: string }[];
  misses: { rule: string; nodes: string[]; reason: string }[];
  samples_ms: number[];
  ceilings: { flops_per_s: number; bytes_per_s: number } | null;
  advice: { message: string; layers: string[] }[];
}

/** A model, a report, or a model with its report. */
export interface Document {
  id: number;
  title: string;
  model: Model | null;
  report: Report | null;
  diagnostics: Diagnostic[];
  target: string; // What it is checked for: "", "tensorrt:8.5" or "dla:orin".
  placement: { node: string; device: string; reason: string }[];
  errors: { node: string; error: number | null }[]; // Relative to fp32. Null where the result is not finite.
  path: string | null; // Where Save writes.
  unsaved: boolean;
  stale: boolean; // The model was edited after the report was made.
  undo: string | null;
  redo: string | null;
}

export interface Parameter {
  name: string;
  doc: string;
  option: "single" | "optional" | "variadic";
}

export interface Operator {
  name: string;
  domain: string;
  since: number;
  doc: string;
  inputs: Parameter[];
  outputs: Parameter[];
  attributes: { name: string; type: AttributeType; doc: string; required: boolean; default: string | null }[];
}

export interface Statistics {
  count: number;
  zeros: number;
  not_finite: number;
  min: number;
  max: number;
  mean: number;
  deviation: number;
  histogram: number[];
}

export interface Difference {
  change: "added" | "removed" | "changed" | "same";
  name: string;
  detail: string;
  a: string[]; // Nodes or layers, by name.
  b: string[];
  a_ms: number | null;
  b_ms: number | null;
}

export interface Comparison {
  of: "model" | "engine";
  rows: Difference[];
}

export type Fill = { fill: "random" } | { fill: "values"; text: string } | { fill: "file"; upload: number };

/** Nodes are given by their position in the main graph before the first edit of a batch. */
export type Edit =
  | {
      do: "add_node";
      name: string;
      op: string;
      domain: string;
      inputs: string[];
      outputs: string[];
      attributes: Attribute[];
    }
  | { do: "copy_node"; node: number; name: string; inputs: string[]; outputs: string[] }
  | { do: "set_node"; node: number; name?: string; inputs?: string[]; outputs?: string[] }
  | { do: "remove_node"; node: number }
  | { do: "set_attribute"; node: number; name: string; type: AttributeType; text: string }
  | { do: "remove_attribute"; node: number; name: string }
  | { do: "rename_tensor" | "reroute"; name: string; to: string }
  | { do: "set_input"; name: string; type: string }
  | { do: "remove_input" | "add_output" | "remove_output"; name: string }
  | ({ do: "set_weight"; name: string; type: string } & Fill)
  | { do: "copy_weight"; name: string; to: string };

/** From the main graph down to a subgraph. An edit's nodes are counted within that one. */
export type GraphPath = { node: number; attribute: string }[];

/** What `cutaway edit` does. */
export type Transform =
  | { sort: true }
  | { prune: true }
  | { fold: true }
  | { fp16: true }
  | { dynamic_batch: string }
  | { opset: number }
  | { fix_for: string };

export interface RunSettings {
  task: "profile" | "debug";
  runtime: string;
  device: string;
  precision: string;
  shapes: string;
}

export interface Job {
  task: RunSettings["task"];
  state: "running" | "done" | "failed" | "cancelled";
  progress: string;
  seconds: number;
  diagnostics: Diagnostic[];
  log: string;
}

export interface Workspace {
  format: "cutaway.view";
  version: number;
  documents: Document[];
  targets: string[];
}

/** Each method's parameters and result. */
export interface Methods {
  workspace: [object, Workspace];
  create: [object, Document];
  open: [{ uploads: number[]; beside: number | null }, Document[]];
  close: [{ document: number }, null];
  edit: [{ document: number; title: string; graph: GraphPath; edits: Edit[] }, Document];
  transform: [{ document: number; title: string; transform: Transform }, { document: Document; summary: string[] }];
  undo: [{ document: number }, Document];
  redo: [{ document: number }, Document];
  save: [{ document: number; path: string; replace: boolean }, Document];
  retarget: [{ document: number; target: string }, Document];
  start: [{ document: number } & RunSettings, Job];
  job: [{ document: number }, Job | null];
  cancel: [{ document: number }, Job | null];
  document: [{ document: number }, Document];
  operators: [{ document: number }, Operator[]];
  statistics: [{ document: number; weight: string }, Statistics];
  compare: [{ a: number; b: number }, Comparison];
}

/** An exported page holds the answers to the questions that a reader can ask. */
export interface Recording {
  answers: { method: string; parameters: Record<string, unknown>; result: unknown }[];
}
