// One open document, and all that the page derives from it.
import { computed, type Signal, signal } from "@preact/signals";
import { call } from "../backend";
import type { Diagnostic, Document, Job, Operator } from "../contract";
import { EngineNetwork } from "../graph/engine_network";
import { ModelNetwork } from "../graph/model_network";
import { idOf, Network, type Vertex } from "../graph/network";
import { push, unique } from "../ui/collections";
import { Pane, type Side } from "./pane";

const NOTHING = new Network([], new Map());

export class Tab {
  readonly document: Signal<Document>;
  readonly operators = signal<Operator[]>([]);
  readonly job = signal<Job | null>(null);
  readonly showsPlumbing = signal(false);
  readonly isEditing = signal(false);
  readonly arrangement = signal<Side | "both">("both");

  readonly model = computed(() => {
    const { model } = this.document.value;
    return model ? new ModelNetwork(model) : undefined;
  });

  readonly engine = computed(() => {
    const { report } = this.document.value;
    const model = this.model.value;
    const scopeOf = (node: string): string[] | undefined => {
      const vertex = model?.network.byId.get(idOf("node", node));
      if (!model) return node.split("/").slice(0, -1).filter(Boolean);
      return vertex && !model.plumbing.has(vertex) ? vertex.scope : undefined;
    };
    return report ? new EngineNetwork(report, scopeOf) : undefined;
  });

  /** The ids of the layers that hold a node, by the node's name. */
  readonly layersOfNode = computed(() => {
    const layers = new Map<string, string[]>();
    for (const [id, layer] of this.engine.value?.layers ?? [])
      for (const node of layer.onnx_nodes) push(layers, node, id);
    return layers;
  });

  /** By vertex. */
  readonly problems = computed(() => {
    const problems = new Map<string, Diagnostic[]>();
    for (const diagnostic of this.document.value.diagnostics) {
      if (diagnostic.node !== null) push(problems, idOf("node", diagnostic.node), diagnostic);
    }
    return problems;
  });

  // Plumbing stays in sight where it is at fault, or explains a fault.
  private readonly folded = computed(() => {
    const model = this.model.value;
    if (!model || this.showsPlumbing.value) return new Set<Vertex>();
    const folded = new Set(model.plumbing);
    for (const diagnostic of this.document.value.diagnostics.filter(({ severity }) => severity === "error")) {
      for (const vertex of this.trail(diagnostic)) folded.delete(vertex);
    }
    return folded;
  });

  readonly panes: Record<Side, Pane> = {
    model: new Pane(
      this,
      "model",
      computed(() => this.model.value?.network ?? NOTHING),
      this.folded,
    ),
    engine: new Pane(
      this,
      "engine",
      computed(() => this.engine.value?.network ?? NOTHING),
      signal(new Set<Vertex>()),
    ),
  };

  readonly shownPanes = computed(() => {
    const { model, report } = this.document.value;
    if (!report?.layers.length) return [this.panes.model];
    if (!model) return [this.panes.engine];
    const arrangement = this.arrangement.value;
    return arrangement === "both" ? [this.panes.model, this.panes.engine] : [this.panes[arrangement]];
  });

  private operatorsOpset = 0;

  constructor(document: Document) {
    this.document = signal(document);
    this.isEditing.value = document.unsaved || document.model?.graph.nodes.length === 0;
    // A broken model opens where it breaks.
    const fault = document.diagnostics.find(({ severity, node }) => severity === "error" && node !== null);
    if (fault) this.panes.model.reveal(this.trail(fault).map(({ id }) => id));
  }

  get id(): number {
    return this.document.peek().id;
  }

  /** The node at fault first, then the way back to each origin. */
  trail({ node, origins }: Diagnostic): Vertex[] {
    const model = this.model.value;
    const end = node === null ? undefined : model?.network.byId.get(idOf("node", node));
    if (!model || !end) return [];
    const sources = origins.flatMap((name) => model.resolve(name) ?? []);
    return [...model.network.pathsTo(end, sources)];
  }

  /** The layers of these nodes, or the nodes of these layers. */
  counterparts(vertices: Vertex[]): string[] {
    const across = ({ kind, id, name }: Vertex): string[] => {
      if (kind === "node") return this.layersOfNode.value.get(name) ?? [];
      if (kind !== "layer") return [id];
      return this.engine.value?.layers.get(id)?.onnx_nodes.map((node) => idOf("node", node)) ?? [];
    };
    return unique(vertices.flatMap(across));
  }

  operator(name: string, domain = ""): Operator | undefined {
    return this.operators.value.find((operator) => operator.name === name && operator.domain === domain);
  }

  async loadOperators(): Promise<void> {
    const opset = this.document.peek().model?.opset;
    if (opset === undefined || opset === this.operatorsOpset) return;
    this.operatorsOpset = opset;
    this.operators.value = await call("operators", { document: this.id });
  }
}
