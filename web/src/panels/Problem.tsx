// A diagnostic, with links to what it names and its one-click fixes.
import type { VNode } from "preact";
import { isEditable } from "../canvas/look";
import type { Diagnostic } from "../contract";
import { edit, transform } from "../editor/actions";
import { type Fix, fixesFor } from "../editor/fixes";
import { idOf } from "../graph/network";
import type { Tab } from "../state/tab";
import { Button } from "../ui/Button";
import { Prose } from "../ui/fields";
import { Link } from "./Link";

function Fixes({ tab, diagnostic }: { tab: Tab; diagnostic: Diagnostic }): VNode {
  const model = tab.model.value;
  const fixes = model && isEditable(tab.panes.model) ? fixesFor(model, diagnostic, tab.document.value.target) : [];
  const make = (fix: Fix): void =>
    "edits" in fix
      ? edit(tab, fix.title, (planner) => planner.edits.push(...fix.edits), idOf("node", diagnostic.node ?? ""))
      : transform(tab, fix.title, fix.transform);
  return (
    <div class="fixes">
      {fixes.map((fix) => (
        <Button key={fix.title} icon="check" label={fix.title} onClick={() => make(fix)} />
      ))}
    </div>
  );
}

export function Problem({
  tab,
  diagnostic,
  showsNode,
}: {
  tab: Tab;
  diagnostic: Diagnostic;
  showsNode: boolean;
}): VNode {
  const { severity, code, node, message, labels, notes, origins, help } = diagnostic;
  const pane = tab.panes.model;
  const originId = (name: string): string => idOf(pane.item(idOf("node", name)) ? "node" : "tensor", name);
  const remarks = [...notes.map((text) => ["note", text]), ...help.map((text) => ["help", text])];
  return (
    <article class={`problem ${severity}`}>
      <h4>
        <Prose text={message} />
      </h4>
      <p class="line">
        <span class="code">
          {severity} · {code}
        </span>
        {showsNode && node !== null && <Link pane={pane} id={idOf("node", node)} />}
      </p>
      {labels.map(({ tensor, type, message: remark }, index) => (
        <p key={index}>
          {tensor && <Link pane={pane} id={idOf("tensor", tensor)} />} <span class="type">{type}</span>{" "}
          <Prose text={remark} />
        </p>
      ))}
      {origins.length > 0 && (
        <p class="origins">
          <b>origin</b>
          {origins.map((name) => (
            <Link key={name} pane={pane} id={originId(name)} />
          ))}
        </p>
      )}
      {remarks.map(([kind, text], index) => (
        <p key={index}>
          <b>{kind}</b>
          <Prose text={text} />
        </p>
      ))}
      <Fixes tab={tab} diagnostic={diagnostic} />
    </article>
  );
}
