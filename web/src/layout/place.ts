// Gives each cell its x. Cells are first tied into rigid columns, so that chains and long wires run dead straight.
import type { Cell, Hop } from "./cells";

const BLOCK_GAP = 28;
const WIRE_GAP = 18;
const RELAXATIONS = 6;

interface Column {
  cells: Cell[]; // Until the end, a cell's x is relative to its column's.
  x: number;
  left: Bound[];
  right: Bound[];
}

interface Bound {
  column: Column;
  distance: number;
}

/** Lower is straightened sooner: long wires, then the main chain, with the middle one of several branches first. */
function priority({ upper, lower }: Hop): number {
  const passing = Number(upper.block < 0) + Number(lower.block < 0);
  if (passing === 2) return 0;
  const offCentre = (cell: Cell, siblings: Cell[]): number => {
    const blocks = siblings.filter((sibling) => sibling.block >= 0);
    return Math.abs(blocks.reduce((sum, sibling) => sum + sibling.position - cell.position, 0) / (blocks.length || 1));
  };
  const below = upper.down.map((hop) => hop.lower);
  const above = lower.up.map((hop) => hop.upper);
  return 1 + 1000 * passing + offCentre(lower, below) + offCentre(upper, above);
}

/** Ties never cross, which is what lets the columns be ordered from left to right. */
function chooseTies(row: Cell[]): Hop[] {
  const candidates = row.flatMap((cell) => cell.up).map((hop) => ({ hop, priority: priority(hop) }));
  const ties: Hop[] = [];
  for (const { hop } of candidates.sort((a, b) => a.priority - b.priority)) {
    const parallel = (tie: Hop): boolean =>
      (tie.upper.position - hop.upper.position) * (tie.lower.position - hop.lower.position) > 0;
    if (ties.every(parallel)) ties.push(hop);
  }
  return ties;
}

function makeColumns(rows: Cell[][]): Map<Cell, Column> {
  const columns = new Map<Cell, Column>();
  for (const row of rows) {
    const ties = new Map(chooseTies(row).map((hop) => [hop.lower, hop]));
    let previous: Column | undefined;
    row.forEach((cell, position) => {
      const tie = ties.get(cell);
      const column = (tie && columns.get(tie.upper)) ?? { cells: [], x: 0, left: [], right: [] };
      cell.x = tie ? tie.upper.x + tie.upperOffset - (tie.lowerOffset ?? 0) : 0;
      column.cells.push(cell);
      columns.set(cell, column);
      if (previous) {
        const neighbour = row[position - 1];
        const gap = neighbour.width > 0 && cell.width > 0 ? BLOCK_GAP : WIRE_GAP;
        const distance = neighbour.x - cell.x + (neighbour.width + cell.width) / 2 + gap;
        column.left.push({ column: previous, distance });
        previous.right.push({ column, distance });
      }
      previous = column;
    });
  }
  return columns;
}

function leftToRight(columns: Set<Column>): Column[] {
  const waiting = new Map([...columns].map((column) => [column, column.left.length]));
  const order = [...columns].filter((column) => column.left.length === 0);
  for (const done of order) {
    for (const { column } of done.right) {
      const left = (waiting.get(column) ?? 0) - 1;
      waiting.set(column, left);
      if (left === 0) order.push(column);
    }
  }
  return order;
}

const lowest = ({ left }: Column): number => left.reduce((x, b) => Math.max(x, b.column.x + b.distance), -Infinity);
const highest = ({ right }: Column): number => right.reduce((x, b) => Math.min(x, b.column.x - b.distance), Infinity);

/** Where the wires that leave a column would be shortest. */
function preferredX(column: Column, columns: Map<Cell, Column>): number {
  let pull = 0;
  let count = 0;
  for (const cell of column.cells) {
    for (const hop of [...cell.up, ...cell.down]) {
      const upper = columns.get(hop.upper);
      const lower = columns.get(hop.lower);
      if (!upper || !lower || upper === lower) continue;
      const slant = lower.x + hop.lower.x + (hop.lowerOffset ?? 0) - (upper.x + hop.upper.x + hop.upperOffset);
      pull += upper === column ? slant : -slant;
      count++;
    }
  }
  return column.x + pull / (count || 1);
}

/** Returns the width. Each cell's x becomes its centre, from the left edge. */
export function placeCells(rows: Cell[][]): number {
  const columns = makeColumns(rows);
  const order = leftToRight(new Set(columns.values()));
  for (const column of order) column.x = Math.max(0, lowest(column));
  for (let round = 0; round < RELAXATIONS; round++) {
    for (const column of round % 2 === 0 ? order.toReversed() : order) {
      column.x = Math.max(lowest(column), Math.min(highest(column), preferredX(column, columns)));
    }
  }
  let left = Infinity;
  let right = -Infinity;
  for (const [cell, column] of columns) {
    cell.x += column.x;
    left = Math.min(left, cell.x - cell.width / 2);
    right = Math.max(right, cell.x + cell.width / 2);
  }
  for (const cell of columns.keys()) cell.x -= left;
  return columns.size > 0 ? right - left : 0;
}
