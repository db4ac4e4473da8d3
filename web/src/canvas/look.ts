import { isLive } from "../backend";
import { painterFor } from "../state/colouring";
import type { Pane } from "../state/pane";
import { highlightIn } from "../state/selection";
import { compared } from "../state/workspace";
import type { Look } from "./Drawing";

/** A closed group shows the worst that it holds. */
function severitiesIn(pane: Pane): Look["severities"] {
  const severities: Look["severities"] = new Map();
  for (const severity of ["warning", "error"] as const) {
    for (const [id, problems] of pane.side === "model" ? pane.tab.problems.value : []) {
      if (!problems.some((problem) => problem.severity === severity)) continue;
      severities.set(id, severity);
      for (const group of pane.hierarchy.value.ancestors(id)) severities.set(group.id, severity);
    }
  }
  return severities;
}

export const isEditable = (pane: Pane): boolean =>
  isLive && pane.side === "model" && !compared.value && pane.tab.model.value !== undefined;

export function lookOf(pane: Pane): Omit<Look, "scale"> {
  return {
    network: pane.network.value,
    painter: painterFor(pane),
    highlight: highlightIn(pane),
    severities: severitiesIn(pane),
    hasHandles: isEditable(pane) && pane.tab.isEditing.value,
  };
}
