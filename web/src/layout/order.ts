// Orders each row so that few wires cross: barycentre sweeps, keeping the best.
import type { Cell, Hop } from "./cells";

const SWEEPS = 6;

// A port counts as a fraction of a position, which keeps the wires of one open group from crossing each other.
const along = (cell: Cell, offset = 0): number => cell.position + offset / (cell.width + 1);
const upperEnd = (hop: Hop): number => along(hop.upper, hop.upperOffset);
const lowerEnd = (hop: Hop): number => along(hop.lower, hop.lowerOffset);

export function countCrossings(rows: Cell[][]): number {
  let crossings = 0;
  for (const row of rows) {
    const hops = row.flatMap((cell) => cell.down);
    const uppers = hops.map(upperEnd);
    const lowers = hops.map(lowerEnd);
    for (let i = 1; i < hops.length; i++) {
      for (let j = 0; j < i; j++) if ((uppers[i] - uppers[j]) * (lowers[i] - lowers[j]) < 0) crossings++;
    }
  }
  return crossings;
}

function renumber(row: Cell[]): void {
  row.forEach((cell, position) => (cell.position = position));
}

/** Cells with no neighbour on that side keep their places. */
function sortRow(row: Cell[], neighbours: (cell: Cell) => number[]): void {
  const movable = row.flatMap((cell) => {
    const ends = neighbours(cell);
    return ends.length > 0 ? [{ cell, centre: ends.reduce((sum, end) => sum + end) / ends.length }] : [];
  });
  const places = movable.map(({ cell }) => cell.position);
  movable.sort((a, b) => a.centre - b.centre).forEach(({ cell }, index) => (row[places[index]] = cell));
  renumber(row);
}

export function orderRows(rows: Cell[][]): void {
  let fewest = countCrossings(rows);
  let best = rows.map((row) => [...row]);
  for (let sweep = 0; sweep < SWEEPS && fewest > 0; sweep++) {
    if (sweep % 2 === 0) for (const row of rows) sortRow(row, (cell) => cell.up.map(upperEnd));
    else for (const row of rows.toReversed()) sortRow(row, (cell) => cell.down.map(lowerEnd));
    const crossings = countCrossings(rows);
    if (crossings < fewest) [fewest, best] = [crossings, rows.map((row) => [...row])];
  }
  best.forEach((row, index) => {
    rows[index] = row;
    renumber(row);
  });
}
