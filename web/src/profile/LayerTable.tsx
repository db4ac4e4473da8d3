import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Tab } from "../state/tab";
import { largest, sum } from "../ui/collections";
import { compactType, duration, percent } from "../ui/format";
import { type Column, Table } from "../ui/Table";
import { entriesOf, type Entry, selectedLayers, selectLayer } from "./layers";

function rateColumn(title: string, amount: (entry: Entry) => number | null): Column<Entry> {
  const value = (entry: Entry): number | null => {
    const [work, ms] = [amount(entry), entry.layer.ms];
    return work && ms ? work / ms / 1e6 : null;
  };
  return {
    title,
    width: 76,
    value,
    render: (entry) => value(entry)?.toLocaleString("en", { maximumSignificantDigits: 3 }),
  };
}

export function LayerTable({ tab }: { tab: Tab }): VNode {
  const entries = useMemo(() => entriesOf(tab), [tab.engine.value]);
  const times = entries.map(({ layer }) => layer.ms ?? 0);
  const [total, slowest] = [sum(times), largest(times)];
  const selected = selectedLayers(tab);
  const share = ({ position }: Entry): VNode => (
    <span class="share">
      <i style={{ width: `${(100 * times[position]) / slowest}%` }} />
      {percent(times[position] / total || 0)}
    </span>
  );
  const columns: Column<Entry>[] = [
    { title: "#", width: 46, value: ({ position }) => position + 1 },
    { title: "Layer", value: ({ layer }) => layer.name },
    { title: "Type", width: 124, value: ({ layer }) => layer.type },
    { title: "Time", width: 82, value: ({ layer }) => layer.ms, render: ({ position }) => duration(times[position]) },
    { title: "Share", width: 110, value: ({ layer }) => layer.ms, render: share },
    rateColumn("GFLOP/s", ({ layer }) => layer.flops),
    rateColumn("GB/s", ({ layer }) => layer.bytes),
    { title: "Bound", width: 76, value: ({ layer }) => layer.bound },
    { title: "Precision", width: 76, value: ({ layer }) => layer.precision },
    {
      title: "Output",
      width: 132,
      value: ({ layer }) => (layer.outputs.at(0)?.type ? compactType(layer.outputs[0].type ?? "") : null),
    },
  ];
  return (
    <Table
      rows={entries}
      columns={columns}
      sortedBy="Time"
      isSelected={({ id }) => selected.has(id)}
      onSelect={(entry) => selectLayer(tab, entry)}
    />
  );
}
