export interface DragHandlers {
  move: (event: PointerEvent, x: number, y: number) => void; // By how much, since the last call.
  drop?: (event: PointerEvent) => void;
  click?: () => void; // In place of the others, where the pointer hardly moved.
}

const SLACK = 4;

export function drag(down: PointerEvent, { move, drop, click }: DragHandlers): void {
  if (down.button > 1) return;
  const listening = new AbortController();
  let last = down;
  const onMove = (event: PointerEvent): void => {
    const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (last === down && Math.hypot(x, y) < SLACK) return;
    last = event;
    move(event, x, y);
  };
  const onEnd = (event: PointerEvent): void => {
    listening.abort();
    if (last === down) click?.();
    else drop?.(event);
  };
  addEventListener("pointermove", onMove, listening);
  addEventListener("pointerup", onEnd, listening);
  addEventListener("pointercancel", onEnd, listening);
}
