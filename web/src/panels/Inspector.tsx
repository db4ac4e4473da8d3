// The side panel: all about the selection, or else about the document.
import type { VNode } from "preact";
import { isEditable } from "../canvas/look";
import { removeSelection } from "../editor/actions";
import { splitId } from "../graph/network";
import { type Selection, selection, trace } from "../state/selection";
import type { Tab } from "../state/tab";
import { attempt, inform } from "../state/workspace";
import { Button } from "../ui/Button";
import { LayerPanel } from "./LayerPanel";
import { Link } from "./Link";
import { NodePanel } from "./NodePanel";
import { DocumentPanel, GroupPanel } from "./summaries";
import { TensorPanel } from "./TensorPanel";

function Details({ pane, id }: Selection): VNode {
  const item = pane.item(id);
  const layer = pane.tab.engine.value?.layers.get(id);
  if (layer) return <LayerPanel pane={pane} layer={layer} />;
  if (!item) return <TensorPanel pane={pane} name={splitId(id).name} kind="tensor" />;
  if (item.kind === "group") return <GroupPanel pane={pane} group={item} />;
  if (item.kind === "input") return <TensorPanel pane={pane} name={item.outputs[0]} kind="input" />;
  if (item.kind === "output") return <TensorPanel pane={pane} name={item.inputs[0]} kind="output" />;
  return <NodePanel pane={pane} vertex={item} />;
}

async function copyLink(): Promise<void> {
  await navigator.clipboard.writeText(location.href);
  inform("Copied a link to the selection");
}

function Heading({ pane, id, trace: direction }: Selection): VNode {
  const item = pane.item(id);
  const { kind, name } = splitId(id);
  const title = item?.title ?? name;
  const groups = pane.hierarchy.value.ancestors(id).reverse();
  return (
    <header>
      <div class="line">
        <span class="eyebrow">{kind}</span>
        <Button
          icon="up"
          hint="Trace upstream (U)"
          isPressed={direction === "before"}
          onClick={() => trace("before")}
        />
        <Button
          icon="down"
          hint="Trace downstream (D)"
          isPressed={direction === "after"}
          onClick={() => trace("after")}
        />
        <Button icon="link" hint="Copy a link to this" onClick={() => attempt(copyLink)} />
        {item && pane.tab.isEditing.value && isEditable(pane) && (
          <Button icon="trash" hint="Delete (Del)" onClick={() => removeSelection(pane.tab)} />
        )}
      </div>
      <h2>{title}</h2>
      {name !== title && <p>{name}</p>}
      {groups.length > 0 && (
        <p class="crumbs">
          {groups.map((group) => (
            <Link key={group.id} pane={pane} id={group.id} label={group.title} />
          ))}
        </p>
      )}
    </header>
  );
}

export function Inspector({ tab }: { tab: Tab }): VNode {
  const value = selection.value;
  return (
    <aside class="inspector" aria-label="Details" key={value?.id}>
      {value ? (
        <Heading {...value} />
      ) : (
        <header>
          <h2>{tab.document.value.title.split(/(?<=\/)/).flatMap((part, index) => [part, <wbr key={index} />])}</h2>
        </header>
      )}
      {value ? <Details {...value} /> : <DocumentPanel tab={tab} />}
    </aside>
  );
}
