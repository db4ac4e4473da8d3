import { useSignal, useSignalEffect } from "@preact/signals";
import type { VNode } from "preact";
import { isLive } from "../backend";
import { PaneView } from "../canvas/PaneView";
import { Inspector } from "../panels/Inspector";
import * as workspace from "../state/workspace";
import {
  attempt,
  compared,
  createModel,
  current,
  dialog,
  notice,
  openFiles,
  pending,
  show,
  shownPanes,
  tabs,
} from "../state/workspace";
import { Button } from "../ui/Button";
import { chooseFiles } from "../ui/chooseFiles";
import { classes } from "../ui/classes";
import { Prose } from "../ui/fields";
import { Logo } from "../ui/Icon";
import { Dialogs } from "./Dialogs";
import { Drawer } from "./Drawer";
import { toggleTheme } from "./theme";
import { Toolbar } from "./Toolbar";

const NOTICE_MS = 5000;

const browse = (): void => attempt(async () => openFiles(await chooseFiles(true)));

function TitleBar(): VNode {
  return (
    <header class={classes("titlebar", { busy: pending.value > 0 })}>
      <Logo />
      <h1>Cutaway</h1>
      <div class="tabs">
        {tabs.value.map((tab) => {
          const { title, unsaved, path } = tab.document.value;
          return (
            <div
              key={tab.id}
              class={classes("tab", { current: tab === current.value || tab === compared.value?.b.tab, unsaved })}
            >
              <button title={path ?? title} onClick={() => show(tab)}>
                {title}
              </button>
              {isLive && (
                <Button icon="close" hint={`Close ${title}`} onClick={() => attempt(() => workspace.close(tab))} />
              )}
            </div>
          );
        })}
      </div>
      {isLive && <Button icon="folder" hint="Open files" onClick={browse} />}
      {isLive && <Button icon="plus" hint="Start a blank model" onClick={() => attempt(createModel)} />}
      <span class="spacer" />
      <Button icon="keys" hint="Keys (?)" onClick={() => (dialog.value = "keys")} />
      <Button icon="theme" hint="Light or dark" onClick={toggleTheme} />
    </header>
  );
}

function Welcome(): VNode {
  return (
    <main class="blank">
      <Logo />
      <h2>Drop a model here</h2>
      <p>
        ONNX models, Cutaway's engines and reports, and TensorRT's layer info, profiles and logs. Nothing leaves this
        machine.
      </p>
      <div class="line">
        <Button icon="folder" label="Open files" isPrimary onClick={browse} />
        <Button icon="plus" label="New model" onClick={() => attempt(createModel)} />
      </div>
    </main>
  );
}

function Notice(): VNode | null {
  useSignalEffect(() => {
    const timer = notice.value?.isError === false ? setTimeout(() => (notice.value = undefined), NOTICE_MS) : undefined;
    return () => clearTimeout(timer);
  });
  if (!notice.value) return null;
  const { message, help, isError } = notice.value;
  return (
    <div class={classes("notice floating", { error: isError })} role={isError ? "alert" : "status"}>
      <div>
        <h4>
          <Prose text={message} />
        </h4>
        {help.map((line) => (
          <p key={line}>
            <Prose text={line} />
          </p>
        ))}
      </div>
      <Button icon="close" hint="Dismiss" onClick={() => (notice.value = undefined)} />
    </div>
  );
}

export function App(): VNode {
  const tab = current.value;
  const isDropping = useSignal(false);
  const onDrag = (event: DragEvent): void => {
    if (!isLive || !event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    isDropping.value = event.type === "dragover";
    const files = [...event.dataTransfer.files];
    if (event.type === "drop") attempt(() => openFiles(files));
  };
  return (
    <div
      class={classes("app", { dropping: isDropping.value })}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      <TitleBar />
      {tab ? (
        <>
          <Toolbar tab={tab} />
          <main class="work">
            <div class="panes">
              {shownPanes.value.map((pane) => (
                <PaneView key={`${pane.tab.id} ${pane.side}`} pane={pane} />
              ))}
            </div>
            <Drawer tab={tab} />
            <Inspector tab={tab} />
          </main>
        </>
      ) : (
        <Welcome />
      )}
      <Dialogs tab={tab} />
      <Notice />
    </div>
  );
}
