// Lays out one level from top to bottom. General libraries have no fixed ports, which open groups need, and give
// every reader of a tensor a wire of its own, which takes seconds once a mask feeds each block.
import { type Block, type Cell, type Link, makeLayers } from "./cells";
import { orderRows } from "./order";
import { placeCells } from "./place";

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Route {
  path: string;
  arrows: string;
  start: { x: number; y: number };
  labelSide: "left" | "right" | "crossed"; // The last is the right, where neither side is clear.
  bounds: Rect;
}

export interface Placed {
  width: number;
  height: number;
  boxes: Rect[]; // By block.
  routes: Route[]; // By link.
}

const ROW_GAP = 34;
const PORT_GAP = 22; // Beside a row that holds only the ports of a group.
const CORNER = 16; // Wires keep this far from a block's sides.
const ARROW = 6;
const LABEL_ROOM = 130;

const round = (value: number): number => Math.round(value * 10) / 10;
const point = (x: number, y: number): string => `${round(x)} ${round(y)}`;
const arrowAt = (x: number, y: number): string => `M${point(x, y)}l-3.5 -${ARROW}h7z`;

function curve(x1: number, y1: number, x2: number, y2: number): string {
  if (Math.abs(x1 - x2) < 0.5) return `V${round(y2)}`;
  return `C${point(x1, y1 + (y2 - y1) * 0.7)} ${point(x2, y1 + (y2 - y1) * 0.3)} ${point(x2, y2)}`;
}

/** A label goes to the right of its wire, unless other wires leave it more room on the left. */
function labelSide(x: number, row: Cell[]): Route["labelSide"] {
  let [left, right] = [LABEL_ROOM, LABEL_ROOM];
  for (const { upper, lower, upperOffset, lowerOffset } of row.flatMap((cell) => cell.down)) {
    const ends = [upper.x + upperOffset - x, lower.x + (lowerOffset ?? 0) - x];
    if (Math.max(...ends) > 1) right = Math.min(right, Math.max(0, Math.min(...ends)));
    if (Math.min(...ends) < -1) left = Math.min(left, Math.max(0, -Math.max(...ends)));
  }
  if (Math.max(left, right) === 0) return "crossed";
  return left > right ? "left" : "right";
}

export function layOut(blocks: Block[], links: Link[]): Placed {
  const { rows, cells, hops } = makeLayers(blocks, links);
  orderRows(rows);
  const width = placeCells(rows);

  const heightOf = (cell: Cell): number => (cell.block < 0 ? 0 : blocks[cell.block].height);
  const heights = rows.map((row) => row.reduce((most, cell) => Math.max(most, heightOf(cell)), 0));
  const tops: number[] = [];
  let height = 0;
  heights.forEach((rowHeight, row) => {
    if (row > 0) height += rowHeight === 0 || heights[row - 1] === 0 ? PORT_GAP : ROW_GAP;
    tops.push(height);
    height += rowHeight;
  });
  const boxes = cells.map((cell) => ({
    x: cell.x - cell.width / 2,
    y: tops[cell.row],
    width: cell.width,
    height: heightOf(cell),
  }));

  const routes = links.map(({ from, to }, link): Route => {
    const source = boxes[from.block];
    const start = { x: cells[from.block].x + (from.offset ?? 0), y: source.y + source.height };
    const xs = [start.x];
    const ys = [start.y];
    let path = "";
    let arrows = "";
    for (const { upper, lower, upperOffset, lowerOffset } of hops[link]) {
      const x1 = upper.x + upperOffset;
      const reach = Math.max(0, lower.width / 2 - CORNER);
      const x2 = lower.x + (lowerOffset ?? Math.max(-reach, Math.min(reach, (x1 - lower.x) * 0.6)));
      const y1 = tops[upper.row] + heights[upper.row];
      const y2 = tops[lower.row];
      const tip = lowerOffset === undefined ? ARROW : 0;
      path += `M${point(x1, tops[upper.row] + heightOf(upper))}V${round(y1)}${curve(x1, y1, x2, y2 - tip)}`;
      if (tip > 0) arrows += arrowAt(x2, y2);
      xs.push(x2);
      ys.push(y2);
    }
    for (const end of to.filter(({ block }) => block <= from.block)) {
      const target = boxes[end.block];
      const x = cells[end.block].x + (end.offset ?? target.width / 4);
      const side = Math.max(source.x + source.width, target.x + target.width) + ROW_GAP;
      const [below, above] = [start.y + CORNER, target.y - CORNER];
      path += `M${point(start.x, start.y)}V${below}H${round(side)}V${above}H${round(x)}V${target.y - ARROW}`;
      arrows += arrowAt(x, target.y);
      xs.push(x, side);
      ys.push(above, below);
    }
    const [x, y] = [Math.min(...xs), Math.min(...ys)];
    return {
      path,
      arrows,
      start,
      labelSide: labelSide(start.x, rows[cells[from.block].row]),
      bounds: { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y },
    };
  });
  return { width, height, boxes, routes };
}
