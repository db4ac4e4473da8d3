import type { VNode } from "preact";
import { idOf, splitId } from "../graph/network";
import type { Pane } from "../state/pane";
import { select } from "../state/selection";

/** Plain text where the pane has nothing by that id. */
export function Link({ pane, id, label }: { pane: Pane; id: string; label?: string | undefined }): VNode {
  const text = label ?? splitId(id).name;
  if (pane.verticesOf(id).length === 0) return <span class="name">{text}</span>;
  return (
    <button class="link" title={text} onClick={() => select(pane, id)}>
      {text}
    </button>
  );
}

const MOST_LINKS = 40;

export function Links({ pane, ids }: { pane: Pane; ids: string[] }): VNode {
  return (
    <ul class="links">
      {ids.slice(0, MOST_LINKS).map((id) => (
        <li key={id}>
          <Link pane={pane} id={id} />
          <span class="quiet">{id.includes(pane.item(id)?.title ?? "") || pane.item(id)?.title}</span>
        </li>
      ))}
      {ids.length > MOST_LINKS && <li class="quiet">and {ids.length - MOST_LINKS} more</li>}
    </ul>
  );
}

export function TensorLink({ pane, name, type }: { pane: Pane; name: string; type?: string | null }): VNode {
  const values = pane.side === "model" ? pane.tab.model.value?.valuesOf(name) : undefined;
  return (
    <div class="tensor">
      <Link pane={pane} id={idOf("tensor", name)} />
      <span class="type">
        {(type ?? pane.network.value.types.get(name))?.replaceAll(",", ", ")}
        {values && ` = ${values}`}
      </span>
    </div>
  );
}
