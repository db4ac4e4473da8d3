import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Difference } from "../contract";
import { idOf } from "../graph/network";
import { select, selection } from "../state/selection";
import type { Compared } from "../state/workspace";
import { counted, duration } from "../ui/format";
import { sum } from "../ui/collections";
import { type Column, Table } from "../ui/Table";

const WORDS = { added: "only right", removed: "only left", changed: "changed", same: "same" };

const isTimed = ({ a_ms, b_ms }: Difference): boolean => a_ms !== null || b_ms !== null;
const gain = (row: Difference): number => (row.b_ms ?? 0) - (row.a_ms ?? 0);

function pace(before: number, after: number): string {
  return after <= before ? `${(before / after).toFixed(2)}× faster` : `${(after / before).toFixed(2)}× slower`;
}

export function summaryOf({ rows }: Compared): string {
  const [before, after] = [sum(rows.map(({ a_ms }) => a_ms ?? 0)), sum(rows.map(({ b_ms }) => b_ms ?? 0))];
  if (before > 0 && after > 0) return `${duration(before)} → ${duration(after)}, ${pace(before, after)}`;
  return counted(rows.filter(({ change }) => change !== "same").length, "difference");
}

export function Differences({ comparison }: { comparison: Compared }): VNode {
  const rows = useMemo(() => comparison.rows.filter((row) => row.change !== "same" || isTimed(row)), [comparison]);
  if (rows.length === 0) return <p class="empty">The two are the same.</p>;
  const kind = comparison.of === "model" ? "node" : "layer";
  const chosen = selection.value;
  const toned = (row: Difference, text: string): VNode => (
    <span class={`ink tone-${gain(row) < 0 ? "faster" : "slower"}`}>{text}</span>
  );
  const columns: Column<Difference>[] = [
    { title: "Name", value: ({ name }) => name },
    {
      title: "Change",
      width: 110,
      value: ({ change }) => (change === "same" ? null : WORDS[change]),
      render: ({ change }) => <span class={`key tone-${change}`}>{WORDS[change]}</span>,
    },
    { title: "Detail", value: ({ detail }) => detail || null },
    { title: "Left", width: 90, value: ({ a_ms }) => a_ms, render: ({ a_ms }) => duration(a_ms ?? 0) },
    { title: "Right", width: 90, value: ({ b_ms }) => b_ms, render: ({ b_ms }) => duration(b_ms ?? 0) },
    {
      title: "Difference",
      width: 104,
      value: (row) => (isTimed(row) ? Math.abs(gain(row)) : null),
      render: (row) => toned(row, `${gain(row) < 0 ? "−" : "+"}${duration(Math.abs(gain(row)))}`),
    },
    {
      title: "Speed",
      width: 112,
      value: ({ a_ms, b_ms }) => (a_ms && b_ms ? a_ms / b_ms : null),
      render: (row) => toned(row, pace(row.a_ms ?? 0, row.b_ms ?? 0)),
    },
  ];
  return (
    <Table
      rows={rows}
      columns={columns}
      sortedBy="Difference"
      isSelected={(row) =>
        row[chosen?.pane === comparison.b ? "b" : "a"].some((name) => idOf(kind, name) === chosen?.id)
      }
      onSelect={(row) => {
        const side = row.a.length > 0 ? "a" : "b";
        select(comparison[side], row[side].length > 0 ? idOf(kind, row[side][0]) : undefined);
      }}
    />
  );
}
