// The tabs under the graph.
import { signal } from "@preact/signals";
import type { VNode } from "preact";
import type { Report } from "../contract";
import { idOf } from "../graph/network";
import { Link } from "../panels/Link";
import { Problem } from "../panels/Problem";
import { Differences, summaryOf } from "../profile/Differences";
import { Latency } from "../profile/Latency";
import { LayerTable } from "../profile/LayerTable";
import { Roofline } from "../profile/Roofline";
import { Timeline } from "../profile/Timeline";
import type { Tab } from "../state/tab";
import { compared, drawer, type DrawerName } from "../state/workspace";
import { sum } from "../ui/collections";
import { drag } from "../ui/drag";
import { Prose } from "../ui/fields";
import { counted, duration } from "../ui/format";

interface Page {
  name: DrawerName;
  count?: number;
  body: () => VNode;
}

const MOST_PROBLEMS = 200;
const height = signal(264);

function Problems({ tab }: { tab: Tab }): VNode {
  const { diagnostics, target } = tab.document.value;
  if (diagnostics.length === 0)
    return <p class="empty">{target ? "No known blocker." : "The checker finds no fault."}</p>;
  const sorted = ["error", "warning", "note"].flatMap((wanted) =>
    diagnostics.filter(({ severity }) => severity === wanted),
  );
  return (
    <div class="list">
      {sorted.slice(0, MOST_PROBLEMS).map((diagnostic, index) => (
        <Problem key={index} tab={tab} diagnostic={diagnostic} showsNode />
      ))}
      {sorted.length > MOST_PROBLEMS && (
        <p class="empty">and {sorted.length - MOST_PROBLEMS} more, marked on their nodes</p>
      )}
    </div>
  );
}

function Advice({ tab, report }: { tab: Tab; report: Report }): VNode {
  return (
    <ol class="list advice">
      {report.advice.map(({ message, layers }) => (
        <li key={message}>
          <Prose text={message} />
          <p class="origins">
            {layers.slice(0, 8).map((name) => (
              <Link key={name} pane={tab.panes.engine} id={idOf("layer", name)} />
            ))}
          </p>
        </li>
      ))}
    </ol>
  );
}

function pagesOf(tab: Tab): Page[] {
  const comparison = compared.value;
  if (comparison) return [{ name: "differences", body: () => <Differences comparison={comparison} /> }];
  const { diagnostics, report } = tab.document.value;
  const pages: Page[] = [{ name: "problems", count: diagnostics.length, body: () => <Problems tab={tab} /> }];
  if (!report) return pages;
  const { layers, samples_ms, advice } = report;
  if (layers.length > 0) pages.push({ name: "layers", count: layers.length, body: () => <LayerTable tab={tab} /> });
  if (layers.some(({ ms }) => ms)) pages.push({ name: "timeline", body: () => <Timeline tab={tab} /> });
  if (layers.some(({ ms, flops, bytes }) => ms && flops && bytes))
    pages.push({ name: "roofline", body: () => <Roofline tab={tab} /> });
  if (samples_ms.length > 0) pages.push({ name: "latency", body: () => <Latency samples={samples_ms} /> });
  if (advice.length > 0)
    pages.push({ name: "advice", count: advice.length, body: () => <Advice tab={tab} report={report} /> });
  return pages;
}

function Status({ tab }: { tab: Tab }): VNode {
  if (compared.value) return <span class="status">{summaryOf(compared.value)}</span>;
  const { diagnostics, report } = tab.document.value;
  const ms = sum(report?.layers.map((layer) => layer.ms ?? 0) ?? []);
  return (
    <span class="status">
      {["error", "warning"].map((kind) => {
        const count = diagnostics.filter(({ severity }) => severity === kind).length;
        return (
          count > 0 && (
            <span key={kind} class={`ink ${kind}`}>
              {counted(count, kind)}
            </span>
          )
        );
      })}
      {tab.document.value.model && diagnostics.length === 0 && <span>no problems found</span>}
      {ms > 0 && <span>{duration(ms)} in layers</span>}
    </span>
  );
}

export function Drawer({ tab }: { tab: Tab }): VNode {
  const pages = pagesOf(tab);
  const open = pages.find(({ name }) => name === drawer.value);
  const resize = (down: PointerEvent): void =>
    drag(down, {
      move: (_event, _x, y) => (height.value = Math.max(120, Math.min(innerHeight - 200, height.value - y))),
    });
  return (
    <section class="drawer">
      {open && <div class="grip" onPointerDown={resize} />}
      <div role="tablist">
        {pages.map(({ name, count }) => (
          <button
            key={name}
            role="tab"
            aria-selected={name === open?.name}
            onClick={() => (drawer.value = name === open?.name ? undefined : name)}
          >
            {name[0].toUpperCase() + name.slice(1)}
            {!!count && <span class="count">{count}</span>}
          </button>
        ))}
        <Status tab={tab} />
      </div>
      {open && (
        <div role="tabpanel" key={`${tab.id} ${open.name}`} style={{ height: `${height.value}px` }}>
          {open.body()}
        </div>
      )}
    </section>
  );
}
