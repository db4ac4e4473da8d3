import type { VNode } from "preact";
import { isEditable } from "../canvas/look";
import type { OnnxNode, Operator } from "../contract";
import { NodeForm } from "../editor/NodeForm";
import type { Vertex } from "../graph/network";
import type { Pane } from "../state/pane";
import { Facts, Row, Section } from "../ui/fields";
import { Links, TensorLink } from "./Link";
import { OperatorDoc, parameterName } from "./OperatorDoc";
import { Problem } from "./Problem";
import { WeightStatistics } from "./WeightStatistics";

/** A Python frame as "modeling_bert.py, line 194". The module is in the heading already. */
const briefSource = (source: string): string => source.replace(/^File "(?:[^"]*[\\/])?([^"]*)"(, line \d+).*/s, "$1$2");

function Summary({
  pane,
  vertex,
  node,
  operator,
}: {
  pane: Pane;
  vertex: Vertex;
  node: OnnxNode;
  operator: Operator | undefined;
}): VNode {
  const tensors = (kind: "inputs" | "outputs") =>
    node[kind].map(
      (name, slot) =>
        name && (
          <Row key={slot} label={parameterName(operator?.[kind], slot)} hint={operator?.[kind].at(slot)?.doc}>
            <TensorLink pane={pane} name={vertex[kind][slot]} />
          </Row>
        ),
    );
  return (
    <>
      {node.attributes && (
        <Section title="Attributes">
          {node.attributes.map(({ name, text }) => (
            <Row key={name} label={name} hint={operator?.attributes.find((schema) => schema.name === name)?.doc}>
              {text}
            </Row>
          ))}
        </Section>
      )}
      {node.inputs.length > 0 && <Section title="Inputs">{tensors("inputs")}</Section>}
      <Section title="Outputs">{tensors("outputs")}</Section>
    </>
  );
}

/** What became of a node, in the engine and on the target. */
function Outcome({ pane, vertex }: { pane: Pane; vertex: Vertex }): VNode | null {
  const { tab } = pane;
  const { report, placement, errors } = tab.document.value;
  const layers = tab.counterparts([vertex]);
  const fate = report?.fates.find(({ node }) => node === vertex.name)?.fate;
  const place = placement.find(({ node }) => node === vertex.name);
  const error = errors.find(({ node }) => node === vertex.name)?.error;
  if (layers.length === 0 && !fate && !place && error === undefined) return null;
  return (
    <Section title="In the engine">
      <Links pane={tab.panes.engine} ids={layers} />
      <Facts
        rows={[
          ["no layer", fate],
          ["placement", place && [place.device, place.reason].filter(Boolean).join(": ")],
          ["relative error", error !== undefined && (error?.toExponential(2) ?? "not finite")],
        ]}
      />
    </Section>
  );
}

export function NodePanel({ pane, vertex }: { pane: Pane; vertex: Vertex }): VNode | null {
  const { tab } = pane;
  const model = tab.model.value;
  const entry = model?.nodes.get(vertex.id);
  if (!model || !entry) return null;
  const { node, index } = entry;
  const operator = tab.operator(node.op, node.domain);
  const weights = [...new Set(vertex.inputs)].filter((name) => model.weights.has(name) && !model.valuesOf(name));
  return (
    <>
      {tab.problems.value.get(vertex.id)?.map((diagnostic, position) => (
        <Problem key={position} tab={tab} diagnostic={diagnostic} showsNode={false} />
      ))}
      <Outcome pane={pane} vertex={vertex} />
      {tab.isEditing.value && isEditable(pane) ? (
        <NodeForm tab={tab} vertex={vertex} node={node} index={index} operator={operator} />
      ) : (
        <Summary pane={pane} vertex={vertex} node={node} operator={operator} />
      )}
      {(node.domain ?? node.source ?? node.doc) && (
        <Section title="From the exporter">
          {node.source && (
            <Row label="source">
              <span title={node.source}>{briefSource(node.source)}</span>
            </Row>
          )}
          <Facts
            rows={[
              ["domain", node.domain],
              ["description", node.doc],
            ]}
          />
        </Section>
      )}
      {weights.map((weight) => (
        <WeightStatistics key={weight} tab={tab} weight={weight} />
      ))}
      {operator && (
        <details class="section">
          <summary>Documentation</summary>
          <OperatorDoc operator={operator} />
        </details>
      )}
    </>
  );
}
