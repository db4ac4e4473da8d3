// The layers end to end in the order that they run in, under the modules that they came from.
import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { idOf } from "../graph/network";
import { select } from "../state/selection";
import type { Tab } from "../state/tab";
import { Button } from "../ui/Button";
import { classes } from "../ui/classes";
import { duration } from "../ui/format";
import { entriesOf, type Entry, hintOf, selectedLayers, selectLayer, toneOf } from "./layers";

const MODULE_ROWS = 3;
const TICKS = 8;
const LABEL_SHARE = 0.035; // Of the width. A narrower bar has only its hint.

function scopeOf(tab: Tab, { layer }: Entry): string[] {
  const model = tab.model.value;
  const nodes = layer.onnx_nodes.flatMap((name) => model?.network.byId.get(idOf("node", name)) ?? []);
  const main = nodes.find(({ family }) => family === "linear") ?? nodes.find((node) => !model?.plumbing.has(node));
  return main?.scope ?? layer.onnx_nodes.at(0)?.split("/").slice(0, -1).filter(Boolean) ?? [];
}

/** Runs of layers in the same module, at one depth. */
function spansAt(scopes: string[][], depth: number): { path: string; first: number; end: number }[] {
  const spans: { path: string; first: number; end: number }[] = [];
  scopes.forEach((scope, position) => {
    if (scope.length <= depth) return;
    const [path, last] = [scope.slice(0, depth + 1).join("/"), spans.at(-1)];
    if (last?.path === path) last.end = position + 1;
    else spans.push({ path, first: position, end: position + 1 });
  });
  return spans;
}

function tickStep(range: number): number {
  const power = 10 ** Math.floor(Math.log10(range));
  return power * ([1, 2, 5].find((factor) => factor * power >= range) ?? 10);
}

export function Timeline({ tab }: { tab: Tab }): VNode {
  const zoom = useSignal(1);
  const entries = entriesOf(tab);
  const starts = [0];
  for (const { layer } of entries) starts.push(starts[starts.length - 1] + (layer.ms ?? 0));
  const total = starts[entries.length];
  const place = (first: number, end: number) => ({
    left: `${(100 * starts[first]) / total}%`,
    width: `${(100 * (starts[end] - starts[first])) / total}%`,
  });
  const hasRoom = (first: number, end: number): boolean =>
    ((starts[end] - starts[first]) / total) * zoom.value > LABEL_SHARE;
  const scopes = entries.map((entry) => scopeOf(tab, entry));
  const rows = Array.from({ length: MODULE_ROWS }, (_, depth) => spansAt(scopes, depth)).filter(
    (row) => row.length > 0,
  );
  const step = tickStep(total / zoom.value / TICKS);
  const selected = selectedLayers(tab);
  return (
    <div class="timeline">
      <div class="scroll">
        <div style={{ width: `${100 * zoom.value}%` }}>
          <div class="lane axis">
            {Array.from({ length: Math.ceil(total / step - 0.5) }, (_, tick) => (
              <span key={tick} style={{ left: `${(100 * tick * step) / total}%` }}>
                {tick === 0 ? 0 : duration(tick * step)}
              </span>
            ))}
          </div>
          {rows.map((spans, depth) => (
            <div key={depth} class="lane">
              {spans.map(({ path, first, end }) => (
                <button
                  key={first}
                  class="tone-neutral"
                  style={place(first, end)}
                  title={`${path}\n${duration(starts[end] - starts[first])}`}
                  onClick={() => select(tab.panes.model, idOf("group", path))}
                >
                  {hasRoom(first, end) && scopes[first][depth]}
                </button>
              ))}
            </div>
          ))}
          <div class="lane layers">
            {entries.map((entry) => (
              <button
                key={entry.id}
                class={classes(toneOf(entry), { selected: selected.has(entry.id) })}
                style={place(entry.position, entry.position + 1)}
                title={hintOf(entry)}
                onClick={() => selectLayer(tab, entry)}
              >
                {hasRoom(entry.position, entry.position + 1) && (entry.layer.type ?? entry.layer.name)}
              </button>
            ))}
          </div>
        </div>
      </div>
      <footer class="line">
        <span class="quiet">Each layer's own time, end to end: {duration(total)} in all.</span>
        <Button icon="minus" hint="Narrower" isDisabled={zoom.value === 1} onClick={() => (zoom.value /= 2)} />
        <Button icon="plus" hint="Wider" isDisabled={zoom.value === 64} onClick={() => (zoom.value *= 2)} />
      </footer>
    </div>
  );
}
