import type { VNode } from "preact";
import { isEditable } from "../canvas/look";
import { apply, edit } from "../editor/actions";
import { WeightForm } from "../editor/WeightForm";
import { idOf } from "../graph/network";
import type { Pane } from "../state/pane";
import { Facts, Row, Section, TextField } from "../ui/fields";
import { Links } from "./Link";
import { WeightStatistics } from "./WeightStatistics";

interface TensorProps {
  pane: Pane;
  name: string;
  kind: "tensor" | "input" | "output"; // As what it was selected.
}

function TensorForm({ pane, name, kind }: TensorProps): VNode {
  const { tab } = pane;
  const model = tab.model.value;
  const weight = model?.weights.get(name);
  const home = model?.homeOf(pane.verticesOf(idOf("tensor", name)));
  const inFile = model?.inFile(name) ?? name;
  const input = home?.graph.inputs.find((other) => other.name === inFile);
  const isOutput = home?.graph.outputs.some((other) => other.name === inFile) ?? false;
  const rename = (to: string): void =>
    edit(tab, "Rename", (planner) => {
      planner.edits.push({ do: "rename_tensor", name, to });
      return idOf(kind, to);
    });
  return (
    <>
      <Row label="name">
        <TextField label="Name" value={inFile} onCommit={rename} />
      </Row>
      <Row label="type">
        {weight ? (
          <WeightForm tab={tab} weight={weight} />
        ) : input ? (
          <TextField
            label="Type"
            value={input.type ?? ""}
            onCommit={(type) => apply(tab, `Resize ${name}`, { do: "set_input", name, type })}
          />
        ) : (
          (pane.network.value.types.get(name) ?? "unknown")
        )}
      </Row>
      <Row label="">
        <label class="quiet">
          <input
            type="checkbox"
            checked={isOutput}
            onChange={() => apply(tab, "Change the outputs", { do: isOutput ? "remove_output" : "add_output", name })}
          />{" "}
          {home?.path.length ? "subgraph output" : "model output"}
        </label>
      </Row>
    </>
  );
}

export function TensorPanel(props: TensorProps): VNode {
  const { pane, name } = props;
  const { producers, readers, types } = pane.network.value;
  const model = pane.side === "model" ? pane.tab.model.value : undefined;
  const producer = producers.get(name);
  return (
    <>
      <Section title="Tensor">
        {pane.tab.isEditing.value && isEditable(pane) ? (
          <TensorForm {...props} />
        ) : (
          <Facts
            rows={[
              ["type", types.get(name) ?? "unknown"],
              ["values", model?.valuesOf(name)],
            ]}
          />
        )}
      </Section>
      {producer && producer.kind !== "input" && (
        <Section title="Made by">
          <Links pane={pane} ids={[producer.id]} />
        </Section>
      )}
      {props.kind !== "output" && (
        <Section title="Read by">
          <Links pane={pane} ids={readers.get(name)?.map(({ id }) => id) ?? []} />
        </Section>
      )}
      {model?.weights.has(name) && <WeightStatistics tab={pane.tab} weight={name} />}
    </>
  );
}
