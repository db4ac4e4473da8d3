// What the table and the charts share.
import type { Layer } from "../contract";
import { familyOf } from "../graph/families";
import { select, selection } from "../state/selection";
import type { Tab } from "../state/tab";
import { duration } from "../ui/format";

export interface Entry {
  id: string;
  position: number;
  layer: Layer;
}

export function entriesOf(tab: Tab): Entry[] {
  return [...(tab.engine.value?.layers ?? [])].map(([id, layer], position) => ({ id, position, layer }));
}

/** The layers that are selected, or that hold a selected node. */
export function selectedLayers(tab: Tab): Set<string> {
  const value = selection.value;
  if (value?.pane.tab !== tab || !value.pane.item(value.id)) return new Set();
  const vertices = value.pane.verticesOf(value.id);
  return new Set(value.pane.side === "engine" ? vertices.map(({ id }) => id) : tab.counterparts(vertices));
}

export const selectLayer = (tab: Tab, { id }: Entry): void => select(tab.panes.engine, id);
export const toneOf = ({ layer }: Entry): string => `tone-${familyOf(layer.type ?? layer.name)}`;
export const hintOf = ({ layer }: Entry): string => `${layer.name}\n${duration(layer.ms ?? 0)}`;
