import type { VNode } from "preact";
import { upload } from "../backend";
import type { Fill, OnnxNode, Weight } from "../contract";
import type { Tab } from "../state/tab";
import { attempt } from "../state/workspace";
import { chooseFiles } from "../ui/chooseFiles";
import { Button } from "../ui/Button";
import { TextField } from "../ui/fields";
import { parseType } from "../ui/format";
import { apply, edit } from "./actions";
import { weightEdit } from "./planner";

export function WeightForm({ tab, weight, reader }: { tab: Tab; weight: Weight; reader?: OnnxNode }): VNode {
  const { name } = weight;
  const type = weight.type ?? "";
  const parsed = parseType(type);
  const isFloat = parsed?.dtype.includes("f") ?? false;
  const fill = (how: Fill, newType = type): void =>
    apply(tab, `Fill ${name}`, { do: "set_weight", name, type: newType, ...how });

  // The node's other weights follow, as a bias does when the filters change.
  const resize = (to: string): void =>
    edit(tab, `Resize ${name}`, (planner) => {
      const how: Fill = isFloat ? { fill: "random" } : { fill: "values", text: "0" };
      planner.edits.push({ do: "set_weight", name, type: to, ...how });
      for (const [other, fitted] of reader ? planner.misfits(reader, [name, to]) : [])
        planner.edits.push(weightEdit(other, fitted));
    });

  // A short vector takes the length of the list.
  const setValues = (text: string): void => {
    const count = text.split(/[\s,]+/).filter(Boolean).length;
    const isList = weight.values && parsed?.sizes.length === 1 && (count > 1 || !isFloat);
    fill({ fill: "values", text }, isList ? `${parsed.dtype}[${count}]` : type);
  };

  const fromFile = async (): Promise<void> => {
    for (const file of await chooseFiles(false)) fill({ fill: "file", upload: await upload(file) });
  };

  return (
    <div class="weight">
      <TextField label={`Type of ${name}`} value={type} onCommit={resize} />
      <div class="line">
        <TextField
          label={`Values of ${name}`}
          value={weight.values?.join(", ") ?? ""}
          placeholder="constant"
          onCommit={setValues}
        />
        {isFloat && (
          <Button label="Random" hint="Normal, scaled by the fan-in" onClick={() => fill({ fill: "random" })} />
        )}
        <Button icon="folder" hint={`Read ${name} from a .npy or .pb file`} onClick={() => attempt(fromFile)} />
      </div>
    </div>
  );
}
