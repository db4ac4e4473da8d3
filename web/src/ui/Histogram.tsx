import type { VNode } from "preact";
import { largest } from "./collections";

interface HistogramProps {
  counts: number[];
  low: number;
  high: number;
  format: (value: number) => string;
  marks?: { label: string; value: number }[];
}

export function Histogram({ counts, low, high, format, marks = [] }: HistogramProps): VNode {
  const tallest = largest(counts);
  const at = (share: number): string => format(low + (high - low) * share);
  return (
    <figure class="histogram">
      <div class="bars">
        {counts.map((count, bin) => (
          <div
            key={bin}
            title={`${at(bin / counts.length)} to ${at((bin + 1) / counts.length)}: ${count.toLocaleString("en")}`}
          >
            {count > 0 && <i style={{ height: `${(100 * count) / tallest}%` }} />}
          </div>
        ))}
        {marks.map(({ label, value }) => (
          <span key={label} style={{ left: `${(100 * (value - low)) / (high - low)}%` }}>
            {label}
          </span>
        ))}
      </div>
      <figcaption>
        <span>{at(0)}</span>
        <span>{at(0.5)}</span>
        <span>{at(1)}</span>
      </figcaption>
    </figure>
  );
}
