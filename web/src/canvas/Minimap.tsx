// The whole scene in a strip. A network is long and thin, so its two axes are scaled apart.
import { useComputed } from "@preact/signals";
import type { VNode } from "preact";
import type { Pane } from "../state/pane";
import { drag } from "../ui/drag";
import { centredOn, contains, visibleRect } from "./camera";
import { lookOf } from "./look";

const WIDTH = 40;
const HEIGHT = 180;
const PRIORITY = ["error", "lit"];

/** One mark for each spot, so that the cost does not grow with the graph. */
function marksOf(pane: Pane): VNode[] {
  const { painter, severities, highlight } = lookOf(pane);
  const { bounds } = pane;
  const [across, down] = [Math.min(0.25, WIDTH / bounds.width), HEIGHT / bounds.height];
  const marks = new Map<string, VNode>();
  for (const [id, rect] of pane.scene.value.rects) {
    const item = pane.item(id);
    if (!item || (item.kind === "group" && pane.isOpen(item))) continue;
    const x = Math.round(WIDTH / 2 + (rect.x - bounds.width / 2) * across);
    const y = Math.round((rect.y * down) / 2) * 2;
    const state = highlight.lit.has(id) || highlight.selected === id ? "lit" : (severities.get(id) ?? "");
    const spot = `${x >> 2} ${y}`;
    if (marks.has(spot) && !PRIORITY.includes(state)) continue;
    const { tone, heat = 0 } = painter.paint(item);
    const size = { width: Math.max(2, rect.width * across), height: Math.max(1.5, rect.height * down) };
    marks.set(spot, <rect class={`tone-${tone} ${state}`} style={`--heat:${heat}`} x={x} y={y} rx="1" {...size} />);
  }
  return [...marks.values()];
}

export function Minimap({ pane }: { pane: Pane }): VNode | null {
  const marks = useComputed(() => <g>{marksOf(pane)}</g>);
  const { bounds } = pane;
  const view = visibleRect(pane.camera.value, pane.extent.value);
  if (contains(view, bounds) || view.width === 0) return null;

  const onPointerDown = (down: PointerEvent): void => {
    const { left, top } = (down.currentTarget as Element).getBoundingClientRect();
    const goTo = ({ clientX, clientY }: PointerEvent): void => {
      const x = bounds.width > view.width ? ((clientX - left) / WIDTH) * bounds.width : bounds.width / 2;
      const y = Math.max(0, Math.min(1, (clientY - top) / HEIGHT)) * bounds.height;
      pane.camera.value = centredOn(x, y, pane.camera.value.scale, pane.extent.value);
    };
    goTo(down);
    drag(down, { move: goTo });
  };
  const top = Math.max(0, Math.min(HEIGHT - 4, (view.y / bounds.height) * HEIGHT));
  const bottom = Math.min(HEIGHT, ((view.y + view.height) / bounds.height) * HEIGHT);
  return (
    <div class="minimap floating">
      <svg width={WIDTH} height={HEIGHT} onPointerDown={onPointerDown} aria-label="Minimap">
        {marks.value}
      </svg>
      <div class="window" style={{ translate: `0 ${top}px`, height: `${Math.max(4, Math.round(bottom - top))}px` }} />
    </div>
  );
}
