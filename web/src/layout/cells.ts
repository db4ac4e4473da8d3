// The layered form of one level of a graph: rows of cells, joined by hops between neighbouring rows.

export interface Block {
  width: number;
  height: number;
  pin?: "top" | "bottom";
}

/** A place on a block. `offset` is from its centre; without one, the wire may arrive wherever suits it. */
export interface End {
  block: number;
  offset?: number | undefined;
}

/** One tensor. All its readers share one trunk, so a mask that feeds every block costs a cell a row. */
export interface Link {
  from: End;
  to: End[];
}

export interface Cell {
  block: number; // -1 where a trunk passes through the row.
  width: number;
  row: number;
  position: number;
  x: number;
  up: Hop[];
  down: Hop[];
}

export interface Hop {
  upper: Cell;
  lower: Cell;
  upperOffset: number;
  lowerOffset: number | undefined;
}

export interface Layers {
  rows: Cell[][];
  cells: Cell[]; // By block.
  hops: Hop[][]; // By link.
}

/** Blocks come in topological order. An end that points backwards closes a cycle, and has no say in the rows. */
function assignRows(blocks: Block[], links: Link[]): number[] {
  const readers = blocks.map((): number[] => []);
  for (const { from, to } of links) {
    for (const end of to) if (end.block > from.block) readers[from.block].push(end.block);
  }
  const first = blocks.some((block) => block.pin === "top") ? 1 : 0;
  const rows = blocks.map((block): number => (block.pin === "top" ? 0 : first));
  const anchored = blocks.map((block) => block.pin !== undefined);
  readers.forEach((list, block) => {
    for (const reader of list) {
      rows[reader] = Math.max(rows[reader], rows[block] + 1);
      anchored[reader] ||= anchored[block];
    }
  });
  // What depends on no input, such as a constant, sinks to just above its first reader.
  for (let block = blocks.length - 1; block >= 0; block--) {
    if (!anchored[block] && readers[block].length > 0)
      rows[block] = Math.min(...readers[block].map((r) => rows[r])) - 1;
  }
  const last = rows.reduce((most, row, block) => (blocks[block].pin === "bottom" ? most : Math.max(most, row)), 0);
  return rows.map((row, block) => (blocks[block].pin === "bottom" ? last + 1 : row));
}

export function makeLayers(blocks: Block[], links: Link[]): Layers {
  const rows: Cell[][] = [];
  const addCell = (block: number, width: number, row: number): Cell => {
    while (rows.length <= row) rows.push([]);
    const cell: Cell = { block, width, row, position: rows[row].length, x: 0, up: [], down: [] };
    rows[row].push(cell);
    return cell;
  };
  const cells = assignRows(blocks, links).map((row, block) => addCell(block, blocks[block].width, row));

  const hops = links.map(({ from, to }) => {
    const made: Hop[] = [];
    const trunk = [cells[from.block]];
    const join = (upper: Cell, lower: Cell, lowerOffset: number | undefined): void => {
      const hop = { upper, lower, upperOffset: upper === trunk[0] ? (from.offset ?? 0) : 0, lowerOffset };
      upper.down.push(hop);
      lower.up.push(hop);
      made.push(hop);
    };
    for (const end of to) {
      if (end.block <= from.block) continue;
      const span = cells[end.block].row - trunk[0].row;
      while (trunk.length < span) {
        trunk.push(addCell(-1, 0, trunk[0].row + trunk.length));
        join(trunk[trunk.length - 2], trunk[trunk.length - 1], 0);
      }
      join(trunk[span - 1], cells[end.block], end.offset);
    }
    return made;
  });
  return { rows, cells, hops };
}
