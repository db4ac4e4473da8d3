import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { Refusal } from "../backend";
import type { Tab } from "../state/tab";
import { attempt } from "../state/workspace";
import { closeDialog, FormDialog } from "../ui/Dialog";
import { Row } from "../ui/fields";
import { saveAs, transform } from "./actions";

export function SaveDialog({ tab }: { tab: Tab }): VNode {
  const { path: known, title } = tab.document.value;
  const path = useSignal(known ?? (title.endsWith(".onnx") ? title : "model.onnx"));
  const refusal = useSignal<Refusal | undefined>(undefined);
  const isTaken = refusal.value?.code === "file-exists";
  const submit = async (): Promise<void> => {
    try {
      await saveAs(tab, path.value, isTaken);
      closeDialog();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusal.value = error;
    }
  };
  return (
    <FormDialog name="Save as" action={isTaken ? "Replace" : "Save"} onSubmit={() => attempt(submit)}>
      <Row label="Path">
        <input
          autofocus
          required
          aria-label="Path"
          value={path.value}
          onInput={({ currentTarget }) => {
            path.value = currentTarget.value;
            refusal.value = undefined;
          }}
        />
      </Row>
      <p class={refusal.value ? "fault" : "quiet"}>
        {refusal.value?.message ?? "A relative path starts in the folder where the viewer was started."}
      </p>
    </FormDialog>
  );
}

export function OpsetDialog({ tab }: { tab: Tab }): VNode {
  const opset = useSignal(tab.document.value.model?.opset ?? 0);
  const submit = (): void => {
    closeDialog();
    transform(tab, `Change to opset ${opset.value}`, { opset: opset.value });
  };
  return (
    <FormDialog name="Change the opset" action="Convert" onSubmit={submit}>
      <Row label="Opset">
        <input
          autofocus
          required
          type="number"
          aria-label="Opset"
          value={opset.value}
          onInput={({ currentTarget }) => (opset.value = currentTarget.valueAsNumber)}
        />
      </Row>
    </FormDialog>
  );
}
