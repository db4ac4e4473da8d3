// A node's name, inputs and attributes as a form, made from the operator's schema.
import type { VNode } from "preact";
import type { Attribute, Edit, OnnxNode, Operator } from "../contract";
import { idOf, type Vertex } from "../graph/network";
import { parameterName } from "../panels/OperatorDoc";
import type { Tab } from "../state/tab";
import { Button } from "../ui/Button";
import { Row, Section, TextField } from "../ui/fields";
import { parseType } from "../ui/format";
import { apply, edit } from "./actions";
import { weightEdit } from "./planner";
import { WeightForm } from "./WeightForm";

interface FormProps {
  tab: Tab;
  vertex: Vertex;
  node: OnnxNode;
  index: number;
  operator: Operator | undefined;
}

const MOST_SUGGESTIONS = 2000;
const TYPED = ["int", "float", "string", "ints", "floats", "strings"];

function newWeight({ tab, vertex, node, operator }: FormProps, slot: number): void {
  edit(tab, "Add a weight", (planner) => {
    const dtype = parseType(planner.model.network.types.get(node.inputs[0]))?.dtype ?? "f32";
    const role = parameterName(operator?.inputs, slot);
    const isIndex = /axes|axis|shape|starts|ends|steps|pads|indices|split|repeats|sizes|^K$/.test(role);
    const plain = { slot, role, dtype: isIndex ? "i64" : dtype, sizes: [1], values: "1" };
    const fitted = planner.fitted(node).find((candidate) => candidate.slot === slot) ?? plain;
    const name = planner.fresh(`${node.name}.${fitted.role}`);
    planner.edits.push(weightEdit(name, fitted));
    planner.setInput(vertex, slot, name);
  });
}

function Inputs(props: FormProps): VNode {
  const { tab, vertex, node, operator } = props;
  const model = tab.model.value;
  const isVariadic = !operator || operator.inputs.at(-1)?.option === "variadic";
  const count = Math.max(operator?.inputs.length ?? 0, node.inputs.length + Number(isVariadic));
  const tensors = [...(model?.network.producers.keys() ?? [])].slice(0, MOST_SUGGESTIONS);
  return (
    <Section title="Inputs">
      <datalist id="tensors">
        {tensors.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {Array.from({ length: count }, (_, slot) => {
        const [name, parameter] = [node.inputs.at(slot) ?? "", operator?.inputs.at(slot)];
        const label = parameterName(operator?.inputs, slot);
        const weight = model?.weights.get(vertex.inputs.at(slot) ?? "");
        const type = model?.network.types.get(vertex.inputs.at(slot) ?? "");
        return (
          <Row key={slot} label={label} hint={parameter?.doc}>
            <div class="line">
              <TextField
                label={`Input ${label}`}
                value={name}
                list="tensors"
                placeholder={parameter?.option === "single" ? "required" : "optional"}
                onCommit={(tensor) => edit(tab, "Connect", (planner) => planner.setInput(vertex, slot, tensor))}
              />
              {!name && (
                <Button icon="plus" hint={`Make a weight for ${label}`} onClick={() => newWeight(props, slot)} />
              )}
            </div>
            {weight ? <WeightForm tab={tab} weight={weight} reader={node} /> : type && <span class="type">{type}</span>}
          </Row>
        );
      })}
    </Section>
  );
}

function Attributes({ tab, node, index, operator }: FormProps): VNode | null {
  const present = new Map((node.attributes ?? []).map((attribute) => [attribute.name, attribute]));
  const known = operator?.attributes ?? [];
  const strangers = [...present.values()].filter(({ name }) => !known.some((schema) => schema.name === name));
  const commit = ({ name, type }: Omit<Attribute, "text">, text: string): void => {
    const change: Edit = text
      ? { do: "set_attribute", node: index, name, type, text }
      : { do: "remove_attribute", node: index, name };
    apply(tab, `Set ${name}`, change);
  };
  const rows = [...known, ...strangers.map((attribute) => ({ ...attribute, doc: "", required: false, default: null }))];
  if (rows.length === 0) return null;
  return (
    <Section title="Attributes">
      {rows.map((schema) => (
        <Row key={schema.name} label={schema.name} hint={schema.doc}>
          {TYPED.includes(schema.type) ? (
            <TextField
              label={schema.name}
              value={present.get(schema.name)?.text ?? ""}
              placeholder={schema.required ? `required: ${schema.type}` : (schema.default ?? schema.type)}
              onCommit={(text) => commit(schema, text)}
            />
          ) : (
            (present.get(schema.name)?.text ?? <span class="quiet">none</span>)
          )}
        </Row>
      ))}
    </Section>
  );
}

function Outputs({ tab, vertex, node, index, operator }: FormProps): VNode {
  const model = tab.model.value;
  const home = model?.homeOf([vertex]);
  const isVariadic = operator?.outputs.at(-1)?.option === "variadic";
  const count = Math.max(operator?.outputs.length ?? 0, node.outputs.length + Number(isVariadic));
  const rename = (slot: number, name: string, to: string): void => {
    const outputs = Array.from({ length: count }, (_, at) => (at === slot ? to : (node.outputs.at(at) ?? "")));
    while (outputs.at(-1) === "") outputs.pop();
    apply(tab, "Rename", name && to ? { do: "rename_tensor", name, to } : { do: "set_node", node: index, outputs });
  };
  return (
    <Section title="Outputs">
      {Array.from({ length: count }, (_, slot) => {
        const [name, label] = [node.outputs.at(slot) ?? "", parameterName(operator?.outputs, slot)];
        const isOutput = home?.graph.outputs.some((output) => output.name === name) ?? false;
        const toggle = (): void =>
          apply(tab, "Change the outputs", { do: isOutput ? "remove_output" : "add_output", name });
        return (
          <Row key={slot} label={label} hint={operator?.outputs.at(slot)?.doc}>
            <TextField
              label={`Output ${label}`}
              value={name}
              placeholder="optional"
              onCommit={(to) => rename(slot, name, to)}
            />
            {name && (
              <>
                <span class="type">{model?.network.types.get(vertex.outputs[slot])}</span>
                <label class="quiet">
                  <input type="checkbox" checked={isOutput} onChange={toggle} />{" "}
                  {home?.path.length ? "subgraph output" : "model output"}
                </label>
              </>
            )}
          </Row>
        );
      })}
    </Section>
  );
}

export function NodeForm(props: FormProps): VNode {
  const { tab, node, index } = props;
  const rename = (name: string): void =>
    edit(tab, "Rename", (planner) => {
      planner.edits.push({ do: "set_node", node: index, name });
      return idOf("node", name || node.outputs[0]);
    });
  return (
    <>
      <Section title="Node">
        <Row label="name">
          <TextField label="Name" value={node.name} onCommit={rename} />
        </Row>
      </Section>
      <Inputs {...props} />
      <Attributes {...props} />
      <Outputs {...props} />
    </>
  );
}
