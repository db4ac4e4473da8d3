// The controls of the current document.
import type { VNode } from "preact";
import { call, isLive } from "../backend";
import { isEditable } from "../canvas/look";
import type { Transform } from "../contract";
import { addInput, save, step, transform } from "../editor/actions";
import { colouring, COLOURINGS, offeredColourings, preferredColouring } from "../state/colouring";
import type { Tab } from "../state/tab";
import {
  attempt,
  canCompare,
  compare,
  compared,
  dialog,
  drawer,
  receive,
  show,
  tabs,
  targets,
} from "../state/workspace";
import { Button } from "../ui/Button";
import { Choice } from "../ui/fields";
import { Menu } from "../ui/Menu";

const TRANSFORMS: [string, Transform][] = [
  ["Fold constants", { fold: true }],
  ["Remove what is unused", { prune: true }],
  ["Sort the nodes", { sort: true }],
  ["Make the batch dynamic", { dynamic_batch: "batch" }],
  ["Convert to fp16", { fp16: true }],
];

function Arrangement({ tab }: { tab: Tab }): VNode {
  const choices = [["model", "Model"] as const, ["both", "Both"] as const, ["engine", "Engine"] as const];
  return (
    <div class="segments">
      {choices.map(([value, label]) => (
        <Button
          key={value}
          label={label}
          isPressed={tab.arrangement.value === value}
          onClick={() => (tab.arrangement.value = value)}
        />
      ))}
    </div>
  );
}

function TargetChoice({ tab }: { tab: Tab }): VNode {
  const { target } = tab.document.value;
  const retarget = async (value: string): Promise<void> => {
    receive(await call("retarget", { document: tab.id, target: value }));
    if (value.startsWith("dla")) preferredColouring.value = "placement";
    else if (value) drawer.value = "problems";
  };
  const options = ["", ...targets.value].map((name) => [name, name ? `Check for ${name}` : "Check for ONNX"] as const);
  return (
    <Choice label="Target" value={target} options={options} onChange={(value) => attempt(() => retarget(value))} />
  );
}

function EditTools({ tab }: { tab: Tab }): VNode {
  const { undo, redo, unsaved, target } = tab.document.value;
  const rewrite: [string, Transform][] = target ? [[`Rewrite for ${target}`, { fix_for: target }]] : [];
  const items = [
    { label: "Add an input", action: () => addInput(tab) },
    ...[...TRANSFORMS, ...rewrite].map(([label, change]) => ({ label, action: () => transform(tab, label, change) })),
    { label: "Change the opset…", action: () => (dialog.value = "opset") },
    { label: "Save as…", action: () => (dialog.value = "save") },
  ];
  return (
    <>
      <Button icon="plus" label="Operator" hint="Add an operator (A)" onClick={() => (dialog.value = "palette")} />
      <Menu icon="chevron" label="Model" items={items} />
      <Button icon="undo" hint={`Undo ${undo ?? ""}`} isDisabled={undo === null} onClick={() => step(tab, "undo")} />
      <Button icon="redo" hint={`Redo ${redo ?? ""}`} isDisabled={redo === null} onClick={() => step(tab, "redo")} />
      <Button label="Save" hint="Ctrl+S" isDisabled={!unsaved} onClick={() => save(tab)} />
    </>
  );
}

function Comparing({ tab }: { tab: Tab }): VNode | null {
  if (compared.value) return <Button icon="close" label="Stop comparing" onClick={() => show(tab)} />;
  const others = tabs.value.filter((other) => canCompare(tab, other));
  const items = others.map((other) => ({
    label: `With ${other.document.value.title}`,
    action: () => attempt(() => compare(tab, other)),
  }));
  return others.length > 0 ? <Menu icon="compare" label="Compare" items={items} /> : null;
}

export function Toolbar({ tab }: { tab: Tab }): VNode {
  const { model, report, unsaved } = tab.document.value;
  const canEdit = isEditable(tab.panes.model);
  const isRunning = tab.job.value?.state === "running";
  const colourings = offeredColourings.value.map(
    (name) => [name, `Colour by ${COLOURINGS[name].toLowerCase()}`] as const,
  );
  return (
    <nav class="toolbar">
      <Button icon="search" label="Find" hint="Find a node or a tensor (/)" onClick={() => (dialog.value = "search")} />
      {model && !!report?.layers.length && !compared.value && <Arrangement tab={tab} />}
      {colourings.length > 1 && (
        <Choice
          label="Colour"
          value={colouring.value}
          options={colourings}
          onChange={(value) => (preferredColouring.value = value)}
        />
      )}
      {canEdit && targets.value.length > 0 && <TargetChoice tab={tab} />}
      <Comparing tab={tab} />
      <span class="spacer" />
      {canEdit && (tab.isEditing.value || unsaved) && <EditTools tab={tab} />}
      {canEdit && (
        <Button
          icon="edit"
          label="Edit"
          isPressed={tab.isEditing.value}
          onClick={() => (tab.isEditing.value = !tab.isEditing.value)}
        />
      )}
      {canEdit && (
        <Button
          icon="play"
          label={isRunning ? "Running…" : "Profile"}
          hint="P"
          isPrimary
          onClick={() => (dialog.value = "run")}
        />
      )}
      {!isLive && <span class="quiet">Read-only</span>}
    </nav>
  );
}
