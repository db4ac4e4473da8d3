// Profiling and error measurement: the settings, then progress, then a failure if there is one.
import { batch, signal, useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { call } from "../backend";
import type { Job, RunSettings } from "../contract";
import { Problem } from "../panels/Problem";
import { preferredColouring } from "../state/colouring";
import type { Tab } from "../state/tab";
import { attempt, dialog, drawer, receive } from "../state/workspace";
import { Button } from "../ui/Button";
import { closeDialog, Dialog, FormDialog } from "../ui/Dialog";
import { Choice, Row } from "../ui/fields";
import { parseType } from "../ui/format";

const POLL_MS = 150;
const same = (...names: string[]): [string, string][] => names.map((name) => [name, name]);
const settings = signal<Omit<RunSettings, "shapes">>({
  task: "profile",
  runtime: "cutaway",
  device: "auto",
  precision: "fp32",
});

export async function follow(tab: Tab, started: Job | null): Promise<void> {
  tab.job.value = started;
  while (tab.job.value?.state === "running") {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    tab.job.value = await call("job", { document: tab.id });
  }
  const job = tab.job.value;
  if (job?.state === "failed") dialog.value = "run";
  if (job?.state !== "done") return;
  const document = await call("document", { document: tab.id });
  batch(() => {
    receive(document);
    if (dialog.value === "run") closeDialog();
    preferredColouring.value = job.task === "profile" ? "time" : "error";
    drawer.value = job.task === "profile" ? "layers" : "problems";
  });
}

/** Each dynamic size starts as 1. */
function startingShapes(tab: Tab): string {
  const inputs = tab.document.value.model?.graph.inputs ?? [];
  const shapes = inputs.flatMap(({ name, type }) => {
    const sizes = parseType(type)?.sizes.map(Number) ?? [];
    return sizes.some(Number.isNaN) ? `${name}:${sizes.map((size) => size || 1).join("x")}` : [];
  });
  return shapes.join(",");
}

function Settings({ tab }: { tab: Tab }): VNode {
  const shapes = useSignal(startingShapes(tab));
  const { task, runtime, device, precision } = settings.value;
  const change = (part: Partial<RunSettings>): void => {
    settings.value = { ...settings.value, ...part };
  };
  const start = async (): Promise<void> =>
    follow(tab, await call("start", { document: tab.id, ...settings.value, shapes: shapes.value }));
  const tasks = [["profile", "time, by layer"] as const, ["debug", "numerical error, against fp32"] as const];
  const runtimes = Object.entries({ cutaway: "Cutaway", onnxruntime: "ONNX Runtime", trtexec: "TensorRT (trtexec)" });
  return (
    <FormDialog name="Profile" action="Run" onSubmit={() => attempt(start)}>
      <Row label="Measure">
        <Choice label="Measure" value={task} options={tasks} onChange={(value) => change({ task: value })} />
      </Row>
      {task === "profile" && (
        <Row label="Runtime">
          <Choice label="Runtime" value={runtime} options={runtimes} onChange={(value) => change({ runtime: value })} />
        </Row>
      )}
      <Row label="Device">
        <Choice
          label="Device"
          value={device}
          options={same("auto", "cpu", "cuda", "reference")}
          onChange={(value) => change({ device: value })}
        />
      </Row>
      <Row label="Precision">
        <Choice
          label="Precision"
          value={precision}
          options={same("fp32", "tf32", "fp16", "bf16")}
          onChange={(value) => change({ precision: value })}
        />
      </Row>
      <Row label="Shapes">
        <input
          aria-label="Shapes"
          placeholder="the model's own"
          value={shapes.value}
          onInput={({ currentTarget }) => (shapes.value = currentTarget.value)}
        />
      </Row>
    </FormDialog>
  );
}

export function RunDialog({ tab }: { tab: Tab }): VNode {
  const job = tab.job.value;
  if (job?.state === "running") {
    return (
      <Dialog name="Measuring" key="running">
        <h2>Measuring</h2>
        <progress />
        <p class="line">
          <span class="name">{job.progress}</span>
          <span class="quiet">{job.seconds.toFixed(0)} s</span>
        </p>
        <footer>
          <Button label="Stop" onClick={() => attempt(() => call("cancel", { document: tab.id }))} />
          <Button label="Hide" onClick={closeDialog} />
        </footer>
      </Dialog>
    );
  }
  if (job?.state !== "failed") return <Settings tab={tab} />;
  return (
    <Dialog name="The run failed" kind="wide" key="failed">
      <h2>The run failed</h2>
      {job.diagnostics.map((diagnostic, index) => (
        <Problem key={index} tab={tab} diagnostic={diagnostic} showsNode />
      ))}
      {job.log && <pre>{job.log}</pre>}
      <footer>
        <Button label="Close" onClick={closeDialog} />
        <Button label="Change the settings" isPrimary onClick={() => (tab.job.value = null)} />
      </footer>
    </Dialog>
  );
}
