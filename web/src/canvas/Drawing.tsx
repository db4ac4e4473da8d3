// A scene as SVG. Only what lies in the window is drawn, and only in the detail that can be seen.
import type { VNode } from "preact";
import type { Item } from "../graph/groups";
import { idOf, type Network } from "../graph/network";
import type { Rect } from "../layout/layered";
import type { Box, Level, Wire } from "../layout/scene";
import { detailOf, GROUP_HEADER, headingOf, shortened, textWidth, TITLE_CHARS } from "../layout/sizes";
import type { Painter } from "../state/colouring";
import type { Highlight } from "../state/selection";
import { classes } from "../ui/classes";
import { compactType } from "../ui/format";
import { grown, overlaps } from "./camera";

export interface Look {
  network: Network;
  painter: Painter;
  highlight: Highlight;
  severities: Map<string, "error" | "warning">; // By item.
  scale: number;
  hasHandles: boolean;
}

const TEXT_SCALE = 0.3; // Smaller text is only noise.
const LEAST_PIXELS = 7; // An open group whose children would be smaller on average is drawn as a plain box.

function WireShape({ wire, look }: { wire: Wire; look: Look }): VNode {
  const { network, highlight, scale } = look;
  const [tensor] = wire.tensors;
  const type = network.types.get(tensor);
  const label = wire.tensors.length > 1 ? `${wire.tensors.length} tensors` : type && shortened(compactType(type), 40);
  const lit = wire.tensors.some((name) => highlight.tensors.has(name));
  const guessed = network.readers.get(tensor)?.every((reader) => reader.guessed);
  return (
    <g class={classes("wire", { lit, guessed })} data-id={idOf("tensor", tensor)}>
      {scale >= TEXT_SCALE && <path class="reach" d={wire.path} />}
      <path class="line" d={wire.path} />
      <path class="arrow" d={wire.arrows} />
      {wire.labelled && label && scale >= TEXT_SCALE * 1.5 && (
        <text class={wire.labelSide} x={wire.start.x + (wire.labelSide === "left" ? -7 : 7)} y={wire.start.y + 14}>
          {label}
        </text>
      )}
    </g>
  );
}

function Badge({ text, right, kind }: { text: string; right: number; kind: string }): VNode {
  const width = textWidth(text, 9.5) + 10;
  return (
    <g class={`badge ${kind}`} transform={`translate(${right - width} -8)`}>
      <rect width={width} height="15" rx="7.5" />
      <text x={width / 2} y="11">
        {text}
      </text>
    </g>
  );
}

function Label({ item, width, height }: { item: Item; width: number; height: number }): VNode {
  const isTerminal = item.kind === "input" || item.kind === "output";
  const detail = isTerminal ? "" : detailOf(item);
  const x = item.kind === "group" ? width / 2 + 6 : width / 2;
  return (
    <>
      <text class="title" x={x} y={detail ? 19 : height / 2 + 4.5}>
        {shortened(item.title, TITLE_CHARS)}
      </text>
      {detail && (
        <text class="detail" x={width / 2} y="34">
          {detail}
        </text>
      )}
    </>
  );
}

function Toggle({ id, isOpen }: { id: string; isOpen: boolean }): VNode {
  return (
    <g class="toggle" data-toggle={id}>
      <rect width="26" height="28" />
      <path d={isOpen ? "M10 13l4 4l4 -4" : "M11 10.5l4 4l-4 4"} />
    </g>
  );
}

function BoxShape({ box, window, look }: { box: Box; window: Rect; look: Look }): VNode {
  const { item, inner, x, y, width, height } = box;
  const { highlight, scale } = look;
  const { tone, heat, badge } = look.painter.paint(item);
  const severity = look.severities.get(item.id);
  const isOpen = inner !== undefined && (height * scale) / inner.boxes.length >= LEAST_PIXELS;
  const hasText = scale >= TEXT_SCALE;
  const selected = highlight.selected === item.id;
  const state = { selected, lit: highlight.lit.has(item.id) };
  const radius = item.kind === "input" || item.kind === "output" ? height / 2 : inner ? 10 : 7;
  return (
    <g transform={`translate(${x} ${y})`}>
      <g
        class={classes(`${isOpen ? "frame" : "box"} ${item.kind} tone-${tone} ${severity ?? ""}`, state)}
        style={heat === undefined ? undefined : `--heat:${heat.toFixed(2)}`}
        data-id={item.id}
      >
        <title>{item.kind === "group" ? item.title : item.name}</title>
        {item.kind === "group" && !inner && (
          <rect class="body under" x="4" y="4" width={width - 8} height={height} rx="7" />
        )}
        <rect class="body" width={width} height={height} rx={radius} />
        {hasText && !inner && <Label item={item} width={width} height={height} />}

        {hasText && item.kind === "group" && <Toggle id={item.id} isOpen={inner !== undefined} />}
        {hasText && highlight.origins.has(item.id) && !selected ? (
          <Badge text="origin" right={width + 8} kind="origin" />
        ) : (
          hasText && badge && <Badge text={badge} right={width + (inner ? -12 : 8)} kind="figure" />
        )}
        {severity && !isOpen && <Badge text="!" right={8} kind={severity} />}
        {look.hasHandles && item.outputs.length > 0 && item.kind !== "group" && hasText && (
          <circle class="handle" data-handle={item.id} cx={width / 2} cy={height} r="5" />
        )}
      </g>
      {isOpen && <LevelShape level={inner} window={{ ...window, x: window.x - x, y: window.y - y }} look={look} />}
      {hasText && inner && item.kind === "group" && (
        <text class="heading" x="25" y={GROUP_HEADER / 2 + 4}>
          {headingOf(item)}
        </text>
      )}
    </g>
  );
}

export function LevelShape({ level, window, look }: { level: Level; window: Rect; look: Look }): VNode {
  const { origin } = level;
  const local = { ...window, x: window.x - origin.x, y: window.y - origin.y };
  const boxes = level.boxes.filter((box) => overlaps(local, box));
  const wires = level.wires.filter((wire) => overlaps(local, grown(wire.bounds, 8)));
  const entries = [...level.entries].map(([tensor, x]) => (
    <g key={tensor} class={classes("wire", { lit: look.highlight.tensors.has(tensor) })}>
      <path class="line" d={`M${x - origin.x} ${-origin.y}V0`} />
    </g>
  ));
  return (
    <g transform={`translate(${origin.x} ${origin.y})`}>
      {entries}
      <g>
        {wires.map((wire) => (
          <WireShape key={wire.tensors[0]} wire={wire} look={look} />
        ))}
      </g>
      <g>
        {boxes.map((box) => (
          <BoxShape key={box.item.id} box={box} window={local} look={look} />
        ))}
      </g>
    </g>
  );
}
