// The address bar always links to the selection: #document=1&node=/fc/Gemm
import { effect } from "@preact/signals";
import { splitId } from "../graph/network";
import { select, selection } from "./selection";
import { canCompare, compare, compared, current, show, tabs } from "./workspace";

const KINDS = ["node", "layer", "input", "output", "tensor", "group"];

export async function followAddress(): Promise<void> {
  const link = new URLSearchParams(location.hash.slice(1));
  const tabOf = (key: string) => tabs.value.find(({ id }) => String(id) === link.get(key));
  const tab = tabOf("document") ?? tabs.value.at(0);
  // Two files on the command line are there to be compared.
  const other = link.has("document") ? tabOf("against") : tabs.value.length === 2 ? tabs.value[1] : undefined;
  show(tab);
  if (!tab) return;
  if (other && canCompare(tab, other)) await compare(tab, other);
  const kind = KINDS.find((candidate) => link.has(candidate));
  const owner = link.get("in") === "right" && other ? other : tab;
  const side = kind === "layer" || link.has("engine") ? "engine" : "model";
  if (kind) select(owner.panes[side], `${kind}:${link.get(kind) ?? ""}`);
}

export function keepAddress(): void {
  if (location.protocol === "about:") return; // A notebook's frame has no address.
  effect(() => {
    const link = new URLSearchParams();
    if (current.value) link.set("document", String(current.value.id));
    if (compared.value) link.set("against", String(compared.value.b.tab.id));
    if (selection.value) {
      const { pane, id } = selection.value;
      const { kind, name } = splitId(id);
      if (pane === compared.value?.b) link.set("in", "right");
      if (pane.side === "engine" && kind !== "layer") link.set("engine", "1");
      link.set(kind, name);
    }
    history.replaceState(null, "", `#${link.toString().replaceAll("%2F", "/")}`);
  });
}
