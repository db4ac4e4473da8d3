// Which part of a scene a pane shows: screen = scene * scale + offset.
import type { Rect } from "../layout/layered";

export interface Camera {
  x: number;
  y: number;
  scale: number;
}

export interface Extent {
  width: number;
  height: number;
}

const MARGIN = 36;
const READABLE = 0.7; // Below this, names are hard to read.
const [SMALLEST, LARGEST] = [0.002, 3];

export function visibleRect({ x, y, scale }: Camera, pane: Extent): Rect {
  return { x: -x / scale, y: -y / scale, width: pane.width / scale, height: pane.height / scale };
}

export function centredOn(x: number, y: number, scale: number, pane: Extent): Camera {
  return { x: pane.width / 2 - x * scale, y: pane.height / 2 - y * scale, scale };
}

export function zoomed(camera: Camera, factor: number, x: number, y: number): Camera {
  const scale = Math.max(SMALLEST, Math.min(LARGEST, camera.scale * factor));
  const change = scale / camera.scale;
  return { x: x - (x - camera.x) * change, y: y - (y - camera.y) * change, scale };
}

export function fitted(rect: Rect, pane: Extent): Camera {
  const room = Math.min((pane.width - 2 * MARGIN) / rect.width, (pane.height - 2 * MARGIN) / rect.height);
  return centredOn(rect.x + rect.width / 2, rect.y + rect.height / 2, Math.max(SMALLEST, Math.min(1, room)), pane);
}

/** All of the scene if it can still be read, else its beginning, which lies at `startX`. */
export function opening(scene: Rect, startX: number, pane: Extent): Camera {
  const whole = fitted(scene, pane);
  if (whole.scale >= READABLE) return whole;
  const scale = Math.max(READABLE, Math.min(1, (pane.width - 2 * MARGIN) / scene.width));
  const centre = scene.width * scale <= pane.width ? scene.width / 2 : startX;
  return { x: pane.width / 2 - centre * scale, y: MARGIN * 1.5, scale };
}

export const overlaps = (a: Rect, b: Rect): boolean =>
  a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;

export const contains = (a: Rect, b: Rect): boolean =>
  a.x <= b.x && a.y <= b.y && b.x + b.width <= a.x + a.width && b.y + b.height <= a.y + a.height;

export const grown = ({ x, y, width, height }: Rect, by: number): Rect => ({
  x: x - by,
  y: y - by,
  width: width + 2 * by,
  height: height + 2 * by,
});

export function union(rects: Rect[]): Rect {
  return rects.reduce((a, b) => {
    const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
    const [right, bottom] = [Math.max(a.x + a.width, b.x + b.width), Math.max(a.y + a.height, b.y + b.height)];
    return { x, y, width: right - x, height: bottom - y };
  });
}

/** Stays put if the rectangles are in view. If they do not fit at a readable scale, the first is shown. */
export function showing(camera: Camera, rects: Rect[], pane: Extent): Camera {
  const all = union(rects);
  if (camera.scale >= READABLE / 2 && contains(visibleRect(camera, pane), grown(all, 20))) return camera;
  const fit = fitted(all, pane);
  const scale = Math.max(READABLE, fit.scale < 1 ? fit.scale : Math.max(1, camera.scale));
  const { x, y, width, height } = fit.scale >= READABLE ? all : rects[0];
  return centredOn(x + width / 2, y + Math.min(height / 2, (pane.height / 2 - MARGIN) / scale), scale, pane);
}
