// A canvas with its caption, tools, legend and minimap.
import type { VNode } from "preact";
import { addInput } from "../editor/actions";
import { painterFor } from "../state/colouring";
import type { Pane } from "../state/pane";
import { togglePlumbing } from "../state/selection";
import { attempt, compared } from "../state/workspace";
import { Button } from "../ui/Button";
import { Menu } from "../ui/Menu";
import { Canvas } from "./Canvas";
import { isEditable } from "./look";
import { Minimap } from "./Minimap";
import { savePicture } from "./picture";

function captionOf({ tab, side }: Pane): [string, string] {
  const { title, stale } = tab.document.value;
  const remark = stale ? "from before the last edit" : tab.engine.value?.isChained ? "in running order" : "";
  return [compared.value ? title : side === "model" ? "Model" : "Engine", side === "engine" ? remark : ""];
}

function Tools({ pane }: { pane: Pane }): VNode {
  const { showsPlumbing, model } = pane.tab;
  const folded = pane.side === "model" ? (model.value?.plumbing.size ?? 0) : 0;
  return (
    <div class="tools floating">
      <Button icon="minus" hint="Zoom out (−)" onClick={() => pane.zoom(0.8)} />
      <Button icon="plus" hint="Zoom in (+)" onClick={() => pane.zoom(1.25)} />
      <Button icon="fit" hint="Fit (F)" onClick={() => pane.fit()} />
      {pane.hierarchy.value.groups.size > 0 && (
        <>
          <Button icon="unfold" hint="Open all groups (E)" onClick={() => pane.setAllOpen(true)} />
          <Button icon="fold" hint="Close all groups (Shift+E)" onClick={() => pane.setAllOpen(false)} />
        </>
      )}
      {folded > 0 && (
        <Button
          icon="hash"
          hint={`Show the ${folded} nodes of constants and shape arithmetic (C)`}
          isPressed={showsPlumbing.value}
          onClick={() => togglePlumbing(pane.tab)}
        />
      )}
      <Menu
        icon="download"
        hint="Export a picture"
        items={(["svg", "png"] as const).map((kind) => ({
          label: `Export ${kind.toUpperCase()}`,
          action: () => attempt(() => savePicture(pane, kind)),
        }))}
      />
    </div>
  );
}

function Blank({ pane }: { pane: Pane }): VNode {
  if (!isEditable(pane)) return <div class="blank">There is no graph in this file.</div>;
  return (
    <div class="blank">
      <h2>A blank model</h2>
      <p>
        Begin with an input. Then press <kbd>A</kbd> to add an operator after the selection.
      </p>
      <Button icon="plus" label="Add an input" isPrimary onClick={() => addInput(pane.tab)} />
    </div>
  );
}

export function PaneView({ pane }: { pane: Pane }): VNode {
  const [caption, remark] = captionOf(pane);
  const { legend } = painterFor(pane);
  const isBlank = pane.network.value.vertices.length === 0;
  return (
    <section class="pane" data-side={pane.side}>
      <Canvas pane={pane} />
      <header>
        <h2>{caption}</h2>
        {remark && <span class="remark">{remark}</span>}
        {legend.map(({ tone, label }) => (
          <span key={label} class={`key tone-${tone}`}>
            {label}
          </span>
        ))}
      </header>
      {isBlank ? <Blank pane={pane} /> : <Tools pane={pane} />}
      {!isBlank && <Minimap pane={pane} />}
    </section>
  );
}
