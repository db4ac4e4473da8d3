import type { VNode } from "preact";
import type { Layer } from "../contract";
import { idOf } from "../graph/network";
import type { Pane } from "../state/pane";
import { sum } from "../ui/collections";
import { Facts, Prose, Section } from "../ui/fields";
import { bytes, duration, percent, quantity } from "../ui/format";
import { Links, TensorLink } from "./Link";

function Cost({ layer, total }: { layer: Layer; total: number }): VNode {
  const { ms, flops } = layer;
  const rate = (amount: number, unit: string): string => (ms ? `, ${quantity((amount / ms) * 1000)}${unit}/s` : "");
  return (
    <Facts
      rows={[
        ["time", ms !== null && `${duration(ms)}, ${percent(ms / total || 0)}`],
        ["arithmetic", !!flops && `${quantity(flops)}FLOP${rate(flops, "FLOP")}`],
        ["memory", !!layer.bytes && `${bytes(layer.bytes)}${rate(layer.bytes, "B")}`],
        [
          "bound by",
          layer.bound && layer.bound + (layer.efficiency ? `, at ${percent(layer.efficiency)} of that limit` : ""),
        ],
        ["tactic", layer.tactic],
        ["precision", layer.precision],
        ["device", layer.device],
      ]}
    />
  );
}

export function LayerPanel({ pane, layer }: { pane: Pane; layer: Layer }): VNode {
  const { tab } = pane;
  const total = sum(tab.document.value.report?.layers.map(({ ms }) => ms ?? 0) ?? []);
  const misses =
    tab.document.value.report?.misses.filter(({ nodes }) => nodes.some((node) => layer.onnx_nodes.includes(node))) ??
    [];
  const tensors = { Inputs: layer.inputs, Outputs: layer.outputs };
  return (
    <>
      <Section title="Layer">
        <Cost layer={layer} total={total} />
        {layer.inferred && <p class="quiet">Its nodes and connections are inferred from its name.</p>}
      </Section>
      {layer.onnx_nodes.length > 0 && (
        <Section title="ONNX nodes">
          <Links pane={tab.panes.model} ids={layer.onnx_nodes.map((name) => idOf("node", name))} />
        </Section>
      )}
      {Object.entries(tensors).map(
        ([title, list]) =>
          list.length > 0 && (
            <Section key={title} title={title}>
              {list.map(({ name, type }, index) => (
                <TensorLink key={index} pane={pane} name={name} type={type} />
              ))}
            </Section>
          ),
      )}
      {layer.properties.length > 0 && (
        <Section title="Properties">
          <Facts rows={layer.properties} />
        </Section>
      )}
      {layer.trials.length > 0 && (
        <Section title="Tactics tried">
          <ul class="links">
            {layer.trials.map(({ tactic, ms, remark }, index) => (
              <li key={index} title={remark}>
                <span class="name">{tactic}</span>
                <span class="quiet">{ms === null ? remark : duration(ms)}</span>
              </li>
            ))}
          </ul>
        </Section>
      )}
      {misses.length > 0 && (
        <Section title="Fusions missed">
          {misses.map(({ rule, reason }, index) => (
            <p key={index}>
              <Prose text={`${rule}: ${reason}`} />
            </p>
          ))}
        </Section>
      )}
      {layer.source && (
        <details class="section">
          <summary>Generated source</summary>
          <pre>{layer.source}</pre>
        </details>
      )}
    </>
  );
}
