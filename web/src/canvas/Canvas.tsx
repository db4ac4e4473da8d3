// The surface that is panned, zoomed and clicked.
import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { connect } from "../editor/actions";
import type { Rect } from "../layout/layered";
import type { Pane } from "../state/pane";
import { select } from "../state/selection";
import { drag } from "../ui/drag";
import { contains, grown, visibleRect } from "./camera";
import { LevelShape } from "./Drawing";
import { lookOf } from "./look";

const dataOf = (target: EventTarget | null, key: string): string | undefined =>
  target instanceof Element ? (target.closest(`[data-${key}]`)?.getAttribute(`data-${key}`) ?? undefined) : undefined;

function toggle(pane: Pane, id: string | undefined): void {
  const item = id === undefined ? undefined : pane.item(id);
  if (item?.kind === "group") pane.setOpen(item, !pane.isOpen(item));
}

export function Canvas({ pane }: { pane: Pane }): VNode {
  const surface = useRef<SVGSVGElement>(null);
  const world = useRef<SVGGElement>(null);
  const lead = useSignal("");
  const look = useComputed(() => lookOf(pane));
  // More than the view is drawn, so that most frames of a pan change one transform and nothing else.
  const drawn = useSignal<{ window: Rect; scale: number } | undefined>(undefined);

  useSignalEffect(() => {
    const [camera, extent, before] = [pane.camera.value, pane.extent.value, drawn.peek()];
    world.current?.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
    const view = visibleRect(camera, extent);
    const isCovered = before && contains(before.window, view) && Math.abs(Math.log(before.scale / camera.scale)) < 0.2;
    if (extent.width > 0 && !isCovered) drawn.value = { window: grown(view, view.height / 2), scale: camera.scale };
  });

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width > 0) pane.resize({ width: contentRect.width, height: contentRect.height });
    });
    if (surface.current?.parentElement) observer.observe(surface.current.parentElement);
    return () => {
      observer.disconnect();
    };
  }, [pane]);

  const local = ({ clientX, clientY }: MouseEvent): [number, number] => {
    const { left, top } = surface.current?.getBoundingClientRect() ?? { left: 0, top: 0 };
    return [clientX - left, clientY - top];
  };

  const onPointerDown = (down: PointerEvent): void => {
    const source = dataOf(down.target, "handle");
    getSelection()?.removeAllRanges(); // Or Ctrl+C would still mean that text.
    drag(down, {
      move(event, x, y) {
        if (source === undefined) pane.pan(x, y);
        else lead.value = `M${local(down).join(" ")}L${local(event).join(" ")}`;
      },
      drop(event) {
        lead.value = "";
        const target = dataOf(document.elementFromPoint(event.clientX, event.clientY), "id");
        if (source !== undefined && target !== undefined) connect(pane.tab, source, target);
      },
      click() {
        const group = dataOf(down.target, "toggle");
        if (group === undefined) select(pane, dataOf(down.target, "id"), false);
        else toggle(pane, group);
      },
    });
  };

  const onWheel = (event: WheelEvent): void => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [x, y] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey) pane.zoom(Math.exp(-Math.max(-30, Math.min(30, y)) / 120), ...local(event));
    else if (event.shiftKey) pane.pan(-x - y, 0);
    else pane.pan(-x, -y);
  };

  return (
    <svg
      ref={surface}
      class={`drawing mood-${look.value.highlight.mood}`}
      role="img"
      aria-label={`The ${pane.side}'s graph`}
      onPointerDown={onPointerDown}
      onWheel={onWheel}
      onDblClick={({ target }) => {
        if (dataOf(target, "toggle") === undefined) toggle(pane, dataOf(target, "id"));
      }}
    >
      <g ref={world}>
        {drawn.value && (
          <LevelShape
            level={pane.scene.value.root}
            window={drawn.value.window}
            look={{ ...look.value, scale: drawn.value.scale }}
          />
        )}
      </g>
      <path class="lead" d={lead} />
    </svg>
  );
}
