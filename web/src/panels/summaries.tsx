// The panels of a group, and of the document as a whole.
import type { VNode } from "preact";
import type { NamedType, Report } from "../contract";
import type { Group } from "../graph/groups";
import type { Vertex } from "../graph/network";
import { timesIn } from "../state/colouring";
import type { Pane } from "../state/pane";
import type { Tab } from "../state/tab";
import { push, sum, unique } from "../ui/collections";
import { Facts, Section } from "../ui/fields";
import { bytes, duration, figure, parseType, percent, quantity } from "../ui/format";
import { TensorLink } from "./Link";

const MOST_KINDS = 12;

/** Kinds of vertex by their time where it is known, else by their number. */
function Census({ pane, vertices }: { pane: Pane; vertices: Vertex[] }): VNode | null {
  const times = pane.side === "engine" ? timesIn(pane) : new Map<string, number>();
  const kinds = new Map<string, Vertex[]>();
  for (const vertex of vertices)
    if (vertex.kind === "node" || vertex.kind === "layer") push(kinds, vertex.title, vertex);
  const amountOf = (list: Vertex[]): number =>
    times.size > 0 ? sum(list.map(({ id }) => times.get(id) ?? 0)) : list.length;
  const rows = [...kinds].map(([title, list]) => ({ title, family: list[0].family, amount: amountOf(list) }));
  rows.sort((a, b) => b.amount - a.amount);
  if (rows.length === 0) return null;
  return (
    <Section title={times.size > 0 ? "Time by type" : pane.side === "model" ? "Operators" : "Types of layer"}>
      {rows.slice(0, MOST_KINDS).map(({ title, family, amount }) => (
        <div key={title} class={`census tone-${family}`}>
          <span class="name" title={title}>
            {title}
          </span>
          <i style={{ width: `${(100 * amount) / rows[0].amount}%` }} />
          <span>{times.size > 0 ? duration(amount) : amount.toLocaleString("en")}</span>
        </div>
      ))}
      {rows.length > MOST_KINDS && <p class="quiet">and {rows.length - MOST_KINDS} more</p>}
    </Section>
  );
}

function Tensors({ pane, title, list }: { pane: Pane; title: string; list: NamedType[] }): VNode | null {
  if (list.length === 0) return null;
  return (
    <Section title={title}>
      {list.slice(0, 40).map(({ name, type }) => (
        <TensorLink key={name} pane={pane} name={name} type={type} />
      ))}
    </Section>
  );
}

export function GroupPanel({ pane, group }: { pane: Pane; group: Group }): VNode {
  const times = timesIn(pane);
  const ms = sum(group.vertices.map(({ id }) => times.get(id) ?? 0));
  const weights = unique(group.vertices.flatMap(({ inputs }) => inputs)).flatMap(
    (name) => parseType(pane.tab.model.value?.weights.get(name)?.type) ?? [],
  );
  const parameters = sum(weights.map(({ sizes }) => sizes.reduce((count, size) => count * Number(size), 1)));
  const named = (names: string[]): NamedType[] => names.map((name) => ({ name, type: null }));
  return (
    <>
      <Section title="Group">
        <Facts
          rows={[
            [pane.side === "model" ? "nodes" : "layers", group.vertices.length.toLocaleString("en")],
            ["parameters", parameters > 0 && quantity(parameters)],
            ["time", ms > 0 && `${duration(ms)}, ${percent(ms / sum([...times.values()]))}`],
            ["repeated", group.repeat && `${group.repeat.index} of ${group.repeat.count} alike`],
          ]}
        />
      </Section>
      <Tensors pane={pane} title="Inputs" list={named(group.inputs)} />
      <Tensors pane={pane} title="Outputs" list={named(group.outputs)} />
      <Census pane={pane} vertices={group.vertices} />
    </>
  );
}

function EngineFacts({ report }: { report: Report }): VNode {
  const { compute_ms, remainder_ms, throughput_qps, weight_bytes, activation_bytes } = report;
  const ms = compute_ms?.median ?? compute_ms?.mean;
  return (
    <Facts
      rows={[
        ["latency", !!ms && duration(ms)],
        ["in no layer", !!remainder_ms && remainder_ms > 0 && duration(remainder_ms)],
        ["throughput", !!throughput_qps && `${figure(throughput_qps)} runs a second`],
        ["status", report.status],
        ["runtime", [report.runtime, report.runtime_version].join(" ").trim()],
        ["device", report.device],
        ["precision", report.precision],
        ["layers", report.layers.length > 0 && report.layers.length.toLocaleString("en")],
        ["weights", !!weight_bytes && bytes(weight_bytes)],
        ["activations", !!activation_bytes && bytes(activation_bytes)],
        ["bindings", report.bindings.map(({ name }) => name).join(", ")],
        ...report.properties,
      ]}
    />
  );
}

export function DocumentPanel({ tab }: { tab: Tab }): VNode {
  const { model, report } = tab.document.value;
  const pane = model ? tab.panes.model : tab.panes.engine;
  const counted = report?.layers.some(({ ms }) => ms !== null) ? tab.panes.engine : pane;
  const inputs = (model?.graph ?? report)?.inputs.filter(({ name }) => !tab.model.value?.weights.has(name));
  return (
    <>
      {report && (
        <Section title="Engine">
          <EngineFacts report={report} />
        </Section>
      )}
      {model && (
        <Section title="Model">
          <Facts
            rows={[
              ["nodes", tab.model.value?.nodes.size.toLocaleString("en")],
              ["parameters", model.parameters > 0 && `${quantity(model.parameters)}, ${bytes(model.weight_bytes)}`],
              ...model.properties,
            ]}
          />
        </Section>
      )}
      <Tensors pane={pane} title="Inputs" list={inputs ?? []} />
      <Tensors pane={pane} title="Outputs" list={(model?.graph ?? report)?.outputs ?? []} />
      <Census pane={counted} vertices={counted.network.value.vertices} />
    </>
  );
}
