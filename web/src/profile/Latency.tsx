import type { VNode } from "preact";
import { sum } from "../ui/collections";
import { duration } from "../ui/format";
import { Histogram } from "../ui/Histogram";

export function Latency({ samples }: { samples: number[] }): VNode {
  const sorted = samples.toSorted((a, b) => a - b);
  const quantile = (share: number): number => sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)];
  // A few stragglers would squeeze everything else into one bar, so they share the last.
  const [low, high] = [quantile(0), Math.max(quantile(0.995), quantile(0) * 1.001)];
  const counts = Array<number>(Math.max(12, Math.min(80, Math.round(2 * Math.sqrt(samples.length))))).fill(0);
  for (const ms of samples)
    counts[Math.min(counts.length - 1, Math.floor(((ms - low) / (high - low)) * counts.length))]++;
  const figures = {
    min: low,
    median: quantile(0.5),
    mean: sum(samples) / samples.length,
    p99: quantile(0.99),
    max: quantile(1),
  };
  const marks = (["median", "p99"] as const).map((label) => ({ label, value: figures[label] }));
  return (
    <div class="latency">
      <dl>
        {Object.entries(figures).map(([name, ms]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{duration(ms)}</dd>
          </div>
        ))}
        <div>
          <dt>runs</dt>
          <dd>{samples.length.toLocaleString("en")}</dd>
        </div>
      </dl>
      <Histogram counts={counts} low={low} high={high} format={duration} marks={marks} />
    </div>
  );
}
