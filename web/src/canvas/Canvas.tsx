// The surface that is panned, zoomed and clicked.
import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { connect } from "../editor/actions";
import type { Rect } from "../layout/layered";
import type { Pane } from "../state/pane";
import { select } from "../state/selection";
import { drag } from "../ui/drag";
import { contains, grown, visibleRect } from "./camera";
import { LevelShape } from "./Drawing";
import { lookOf } from "./look";

/** More than the view is drawn, so that most frames of a pan or a zoom draw nothing. */
interface Drawn {
  window: Rect;
  scale: number;
}

const MOST_STRETCH = 0.3; // As a logarithm.
const SHARPEN_MS = 100;

const dataOf = (target: EventTarget | null, key: string): string | undefined =>
  target instanceof Element ? (target.closest(`[data-${key}]`)?.getAttribute(`data-${key}`) ?? undefined) : undefined;

function toggle(pane: Pane, id: string | undefined): void {
  const item = id === undefined ? undefined : pane.item(id);
  if (item?.kind === "group") pane.setOpen(item, !pane.isOpen(item));
}

/** Moves what has been drawn. The browser does that without painting it again. */
function Sheet({ pane, drawn, children }: { pane: Pane; drawn: Drawn; children: ComponentChildren }): VNode {
  const camera = pane.camera.value;
  const { x, y, width, height } = drawn.window;
  const [left, top] = [Math.round(camera.x + x * camera.scale), Math.round(camera.y + y * camera.scale)];
  return (
    <div class="world" style={{ transform: `translate(${left}px, ${top}px) scale(${camera.scale / drawn.scale})` }}>
      <svg viewBox={`${x} ${y} ${width} ${height}`} width={width * drawn.scale} height={height * drawn.scale}>
        {children}
      </svg>
    </div>
  );
}

export function Canvas({ pane }: { pane: Pane }): VNode {
  const surface = useRef<HTMLDivElement>(null);
  const lead = useSignal("");
  const look = useComputed(() => lookOf(pane));
  const drawn = useSignal<Drawn | undefined>(undefined);

  useSignalEffect(() => {
    const [{ scale }, before] = [pane.camera.value, drawn.peek()];
    const view = visibleRect(pane.camera.value, pane.extent.value);
    const draw = (): void => {
      drawn.value = { window: grown(view, view.height / 2), scale };
    };
    const stretch = before && contains(before.window, view) ? Math.abs(Math.log(before.scale / scale)) : Infinity;
    if (stretch > MOST_STRETCH && view.width > 0) draw();
    const sharpen = stretch > 0 && stretch <= MOST_STRETCH ? setTimeout(draw, SHARPEN_MS) : undefined;
    return () => clearTimeout(sharpen);
  });

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width > 0) pane.resize({ width: contentRect.width, height: contentRect.height });
    });
    if (surface.current) observer.observe(surface.current);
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
    <div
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
      {drawn.value && (
        <Sheet pane={pane} drawn={drawn.value}>
          <LevelShape
            level={pane.scene.value.root}
            window={drawn.value.window}
            look={{ ...look.value, scale: drawn.value.scale }}
          />
        </Sheet>
      )}
      <svg class="lead">
        <path d={lead} />
      </svg>
    </div>
  );
}
