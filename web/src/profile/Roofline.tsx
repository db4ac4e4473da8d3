// Each layer's speed against its arithmetic intensity, under the device's measured ceilings. Both axes are logarithmic.
import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Tab } from "../state/tab";
import { classes } from "../ui/classes";
import { largest } from "../ui/collections";
import { figure, quantity } from "../ui/format";
import { entriesOf, hintOf, selectedLayers, selectLayer, toneOf } from "./layers";

const MARGIN = { left: 92, right: 24, top: 22, bottom: 38 };

/** Whole powers of ten around the values. */
function axis(values: number[], from: number, to: number): { at: (value: number) => number; ticks: number[] } {
  const powers = values.map(Math.log10);
  const low = Math.floor(-largest(powers.map((power) => -power)));
  const high = Math.max(low + 1, Math.ceil(largest(powers)));
  return {
    at: (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from),
    ticks: Array.from({ length: high - low + 1 }, (_, power) => 10 ** (low + power)),
  };
}

export function Roofline({ tab }: { tab: Tab }): VNode {
  const holder = useRef<HTMLDivElement>(null);
  const extent = useSignal({ width: 800, height: 240 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => (extent.value = contentRect));
    if (holder.current) observer.observe(holder.current);
    return () => observer.disconnect();
  }, []);

  const points = entriesOf(tab).flatMap((entry) => {
    const { flops, bytes, ms } = entry.layer;
    return flops && bytes && ms ? { entry, ms, intensity: flops / bytes, rate: (flops / ms) * 1000 } : [];
  });
  points.sort((a, b) => b.ms - a.ms);
  const roof = tab.document.value.report?.ceilings;
  const ridge = roof ? roof.flops_per_s / roof.bytes_per_s : undefined;
  const [left, right, top] = [MARGIN.left, extent.value.width - MARGIN.right, MARGIN.top];
  const bottom = extent.value.height - MARGIN.bottom;
  const x = axis([...points.map(({ intensity }) => intensity), ...(ridge ? [ridge / 2, ridge * 2] : [])], left, right);
  const y = axis([...points.map(({ rate }) => rate), ...(roof ? [roof.flops_per_s] : [])], bottom, top);
  const foot = roof ? Math.max(x.ticks[0], y.ticks[0] / roof.bytes_per_s) : 0;
  const selected = selectedLayers(tab);
  return (
    <div class="chart" ref={holder}>
      <svg role="img" aria-label="Roofline">
        {x.ticks.map((tick) => (
          <g key={tick} transform={`translate(${x.at(tick)} 0)`}>
            <path class="grid" d={`M0 ${top}V${bottom}`} />
            <text y={bottom + 15} text-anchor="middle">
              {figure(tick)}
            </text>
          </g>
        ))}
        {y.ticks.map((tick) => (
          <g key={tick} transform={`translate(0 ${y.at(tick)})`}>
            <path class="grid" d={`M${left} 0H${right}`} />
            <text x={left - 8} y="4" text-anchor="end">
              {quantity(tick * 1.0001)}FLOP/s
            </text>
          </g>
        ))}
        <text x={(left + right) / 2} y={bottom + 30} text-anchor="middle">
          operations per byte; a circle's area is the layer's time
        </text>
        {roof && ridge && (
          <>
            <path
              class="roof"
              d={`M${x.at(foot)} ${y.at(foot * roof.bytes_per_s)}L${x.at(ridge)} ${y.at(roof.flops_per_s)}H${right}`}
            />
            <text class="strong" x={right - 4} y={y.at(roof.flops_per_s) - 7} text-anchor="end">
              {quantity(roof.flops_per_s)}FLOP/s
            </text>
            <text
              class="strong"
              x={(x.at(foot) + x.at(ridge)) / 2 - 6}
              y={(y.at(foot * roof.bytes_per_s) + y.at(roof.flops_per_s)) / 2 - 6}
              text-anchor="end"
            >
              {quantity(roof.bytes_per_s)}B/s
            </text>
          </>
        )}
        {points.map(({ entry, ms, intensity, rate }) => (
          <circle
            key={entry.id}
            class={classes(toneOf(entry), { selected: selected.has(entry.id) })}
            cx={x.at(intensity)}
            cy={y.at(rate)}
            r={Math.max(3, 10 * Math.sqrt(ms / points[0].ms))}
            onClick={() => selectLayer(tab, entry)}
          >
            <title>{hintOf(entry)}</title>
          </circle>
        ))}
      </svg>
    </div>
  );
}
