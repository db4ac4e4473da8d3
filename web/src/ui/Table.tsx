// A sortable table. Only the rows in view exist, so its length does not matter.
import { useSignal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { classes } from "./classes";

export interface Column<T> {
  title: string;
  width?: number; // Without one, it shares what is left.
  value: (row: T) => string | number | null;
  render?: (row: T) => ComponentChildren;
}

interface TableProps<T> {
  rows: T[];
  columns: Column<T>[]; // One that has no value in any row is left out.
  sortedBy: string;
  isSelected: (row: T) => boolean;
  onSelect: (row: T) => void;
}

const ROW_HEIGHT = 28;
const ROWS_DRAWN = 60;

/** Unknown values come last when numbers fall. */
function compare(a: string | number | null, b: string | number | null): number {
  if (typeof a === "string" || typeof b === "string")
    return String(a ?? "").localeCompare(String(b ?? ""), "en", { numeric: true });
  return a === null || b === null ? Number(b === null) - Number(a === null) : a - b;
}

export function Table<T>({ rows, columns: all, sortedBy, isSelected, onSelect }: TableProps<T>): VNode {
  const columns = all.filter(({ value }) => rows.some((row) => value(row) !== null));
  const isNumeric = ({ value }: Column<T>): boolean => rows.some((row) => typeof value(row) === "number");
  const order = useSignal({ title: sortedBy, sign: -1 });
  const scrolled = useSignal(0);
  const scroller = useRef<HTMLDivElement>(null);
  const { title: key, sign } = order.value;
  const sorted = useMemo(() => {
    const value = columns.find(({ title }) => title === key)?.value;
    return value ? rows.toSorted((a, b) => sign * compare(value(a), value(b))) : rows;
  }, [rows, key, sign]);

  const selected = sorted.findIndex(isSelected);
  useLayoutEffect(() => {
    const view = scroller.current;
    const top = selected * ROW_HEIGHT;
    if (view && selected >= 0 && (top < view.scrollTop || top > view.scrollTop + view.clientHeight - 2 * ROW_HEIGHT)) {
      view.scrollTop = top - view.clientHeight / 2;
    }
  }, [selected]);

  const first = Math.max(0, Math.floor(scrolled.value / ROW_HEIGHT) - 5);
  const drawn = sorted.slice(first, first + ROWS_DRAWN);
  const numeric = columns.map(isNumeric);
  return (
    <div class="table" ref={scroller} onScroll={({ currentTarget }) => (scrolled.value = currentTarget.scrollTop)}>
      <table>
        <thead>
          <tr>
            {columns.map(({ title, width }, index) => (
              <th
                key={title}
                class={classes("", { numeric: numeric[index] })}
                style={{ width: width && `${width}px` }}
                aria-sort={title === key ? (sign > 0 ? "ascending" : "descending") : undefined}
              >
                <button
                  onClick={() =>
                    (order.value = { title, sign: title === key ? -sign : numeric[index] && title !== "#" ? -1 : 1 })
                  }
                >
                  {title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr aria-hidden style={{ height: `${first * ROW_HEIGHT}px` }} />
          {drawn.map((row, position) => (
            <tr
              key={first + position}
              class={classes("entry", { selected: isSelected(row) })}
              onClick={() => onSelect(row)}
            >
              {columns.map(({ title, value, render }, index) => (
                <td
                  key={title}
                  class={classes("", { numeric: numeric[index] })}
                  title={numeric[index] ? undefined : String(value(row) ?? "")}
                >
                  {value(row) !== null && (render ?? value)(row)}
                </td>
              ))}
            </tr>
          ))}
          <tr aria-hidden style={{ height: `${(sorted.length - first - drawn.length) * ROW_HEIGHT}px` }} />
        </tbody>
      </table>
    </div>
  );
}
