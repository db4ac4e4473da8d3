import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { isLive } from "../backend";
import { OpsetDialog, SaveDialog } from "../editor/dialogs";
import { Palette } from "../editor/Palette";
import { search } from "../graph/search";
import { RunDialog } from "../profile/RunDialog";
import { select } from "../state/selection";
import type { Tab } from "../state/tab";
import { dialog, shownPanes } from "../state/workspace";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Picker } from "../ui/Picker";
import { SHORTCUTS } from "./keys";

const MOST_MATCHES = 100;

function Search(): VNode {
  const [query, cursor] = [useSignal(""), useSignal(0)];
  const all = shownPanes.value.flatMap((pane) =>
    search(pane.network.value, query.value)
      .slice(0, MOST_MATCHES)
      .map((match) => ({ ...match, pane })),
  );
  const matches = all.sort((a, b) => a.score - b.score);
  return (
    <Dialog name="Find" kind="search">
      <Picker
        placeholder="Find a node, an operator or a tensor"
        query={query}
        cursor={cursor}
        choices={matches}
        onChoose={(index) => {
          closeDialog();
          select(matches[index].pane, matches[index].id);
        }}
      />
    </Dialog>
  );
}

function Keys(): VNode {
  return (
    <Dialog name="Keys">
      <h2>Keys</h2>
      {SHORTCUTS.filter(({ needs }) => isLive || !needs).map(({ keys, does, needs }) => (
        <p key={does} class="line">
          <span class="name">
            {does} {needs === "editing" && <span class="quiet">in Edit</span>}
          </span>
          {keys.map((key) => (
            <kbd key={key}>{key}</kbd>
          ))}
        </p>
      ))}
    </Dialog>
  );
}

export function Dialogs({ tab }: { tab: Tab | undefined }): VNode | null {
  const name = dialog.value;
  if (name === "keys") return <Keys />;
  if (!name || !tab) return null;
  const Shown = { search: Search, palette: Palette, run: RunDialog, save: SaveDialog, opset: OpsetDialog }[name];
  return <Shown tab={tab} />;
}
