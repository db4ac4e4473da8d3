// The keyboard. One table drives both the keys and their help.
import { isEditable } from "../canvas/look";
import { copySelection, paste, removeSelection, save, step } from "../editor/actions";
import type { Item } from "../graph/groups";
import type { Pane } from "../state/pane";
import { activePane, select, selection, togglePlumbing, trace } from "../state/selection";
import { dialog, notice } from "../state/workspace";

interface Shortcut {
  keys: string[];
  does: string;
  needs?: "server" | "editing";
  run: (pane: Pane, key: string) => unknown;
}

const selectedItem = (pane: Pane): Item | undefined => pane.item(selection.value?.id ?? "");

/** What stands for a vertex on the screen: itself, or the outermost closed group around it. */
function shownFor(pane: Pane, id: string): string {
  return pane.hierarchy.value.ancestors(id).findLast((group) => !pane.isOpen(group))?.id ?? id;
}

/** Up and down follow the wires; left and right stay at the same height. The nearest one wins. */
function move(pane: Pane, key: string): void {
  const { rects, root } = pane.scene.value;
  const item = selectedItem(pane);
  const here = rects.get(item?.id ?? "");
  if (!item || !here) return select(pane, root.boxes.at(0)?.item.id);
  const { producers, readers } = pane.network.value;
  const offset = (id: string): [number, number] => {
    const { x, y, width } = rects.get(id) ?? here;
    return [x + width / 2 - here.x - here.width / 2, y - here.y];
  };
  const wired =
    key === "↑"
      ? item.inputs.flatMap((name) => producers.get(name) ?? [])
      : item.outputs.flatMap((name) => readers.get(name) ?? []);
  const isBeside = (id: string): boolean =>
    offset(id)[0] * (key === "→" ? 1 : -1) > 1 && Math.abs(offset(id)[1]) <= here.height;
  const candidates = "↑↓".includes(key)
    ? wired.map(({ id }) => shownFor(pane, id))
    : [...rects.keys()].filter(isBeside);
  const shown = candidates.filter((id) => rects.has(id) && id !== item.id);
  const nearest = shown.sort((a, b) => Math.hypot(...offset(a)) - Math.hypot(...offset(b))).at(0);
  if (nearest !== undefined) select(pane, nearest);
}

function enter(pane: Pane): void {
  const item = selectedItem(pane);
  if (item?.kind !== "group") return;
  pane.setOpen(item, true);
  select(pane, item.children[0].id);
}

function leave(pane: Pane): void {
  const item = selectedItem(pane);
  const group = item?.kind === "group" && pane.isOpen(item) ? item : pane.hierarchy.value.parents.get(item?.id ?? "");
  if (!group) return;
  pane.setOpen(group, false);
  select(pane, group.id);
}

function dismiss(pane: Pane): void {
  notice.value = undefined;
  select(pane, undefined);
}

export const SHORTCUTS: Shortcut[] = [
  { keys: ["/", "Ctrl+F"], does: "Find", run: () => (dialog.value = "search") },
  { keys: ["↑", "↓", "←", "→"], does: "Move the selection", run: move },
  { keys: ["Enter"], does: "Go into a group", run: enter },
  { keys: ["Backspace"], does: "Close the group around the selection", run: leave },
  { keys: ["E", "Shift+E"], does: "Open or close all groups", run: (pane, key) => pane.setAllOpen(key === "E") },
  { keys: ["U", "D"], does: "Trace upstream or downstream", run: (_, key) => trace(key === "U" ? "before" : "after") },
  {
    keys: ["C"],
    does: "Show constants and shape arithmetic",
    run: ({ tab }) => togglePlumbing(tab),
  },
  {
    keys: ["+", "-"],
    does: "Zoom, as Ctrl with the wheel does",
    run: (pane, key) => pane.zoom(key === "+" ? 1.25 : 0.8),
  },
  {
    keys: ["F", "Home"],
    does: "Fit the graph, or go to its start",
    run: (pane, key) => (key === "F" ? pane.fit() : pane.home()),
  },
  { keys: ["Escape"], does: "Select nothing", run: dismiss },
  { keys: ["P"], does: "Profile", needs: "server", run: () => (dialog.value = "run") },
  { keys: ["A"], does: "Add an operator after the selection", needs: "editing", run: () => (dialog.value = "palette") },
  { keys: ["Delete"], does: "Delete a node or a group", needs: "editing", run: ({ tab }) => removeSelection(tab) },
  {
    keys: ["Ctrl+C", "Ctrl+V"],
    does: "Copy, and paste after the selection",
    needs: "editing",
    run: ({ tab }, key) => (key === "Ctrl+C" ? copySelection : paste)(tab),
  },
  {
    keys: ["Ctrl+Z", "Ctrl+Shift+Z"],
    does: "Undo and redo",
    needs: "server",
    run: ({ tab }, key) => step(tab, key === "Ctrl+Z" ? "undo" : "redo"),
  },
  { keys: ["Ctrl+S"], does: "Save", needs: "server", run: ({ tab }) => save(tab) },
  { keys: ["?"], does: "Show these keys", run: () => (dialog.value = "keys") },
];

const ALIASES = new Map(Object.entries({ ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", "=": "+" }));

function nameOf({ key, ctrlKey, metaKey, shiftKey }: KeyboardEvent): string {
  const isLetter = /^[a-z]$/i.test(key);
  const base = isLetter ? key.toUpperCase() : (ALIASES.get(key) ?? key);
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shiftKey && isLetter ? "Shift+" : ""}${base}`;
}

export function onKeyDown(event: KeyboardEvent): void {
  const [pane, name] = [activePane.value, nameOf(event)];
  const owners = name === "Enter" ? "input, select, button, summary" : "input:not([type=checkbox]), select";
  const isTaken = event.target instanceof Element && event.target.closest(owners) !== null;
  if (!pane || dialog.value || event.altKey || (isTaken && name !== "Ctrl+S")) return;
  if (name === "Ctrl+C" && getSelection()?.isCollapsed === false) return;
  const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(name));
  if (!shortcut || (shortcut.needs && !isEditable(pane.tab.panes.model))) return;
  if (shortcut.needs === "editing" && !pane.tab.isEditing.value) return;
  event.preventDefault();
  if (isTaken && event.target instanceof HTMLElement) event.target.blur();
  shortcut.run(pane, name);
}
