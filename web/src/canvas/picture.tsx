// The whole graph, as it is folded now, in a file.
import { render } from "preact";
import { Refusal } from "../backend";
import type { Pane } from "../state/pane";
import { grown } from "./camera";
import { LevelShape } from "./Drawing";
import { lookOf } from "./look";

// Other programs know neither CSS variables nor colour mixing, so each shape gets plain attributes.
const SHAPE_STYLE = ["fill", "stroke", "stroke-width", "stroke-dasharray"];
const TEXT_STYLE = ["fill", "font-size", "font-weight", "text-anchor"];
const LARGEST_SIDE = 16384; // Of a canvas, in every browser.

function plainValue(value: string): string {
  const mixed = /^color\(srgb (\S+) (\S+) ([^ )]+)(?: \/ (\S+))?\)$/.exec(value);
  if (!mixed) return value;
  const channels = mixed.slice(1, 4).map((channel) => Math.round(Number(channel) * 255));
  return `rgba(${channels.join(",")},${mixed.at(4) ?? "1"})`;
}

function toSvg(pane: Pane): string {
  const frame = grown(pane.bounds, 100);
  const look = { ...lookOf(pane), scale: 1, hasHandles: false };
  const holder = document.body.appendChild(document.createElement("div"));
  holder.hidden = true;
  render(
    <svg
      class="drawing"
      viewBox={`${frame.x} ${frame.y} ${frame.width} ${frame.height}`}
      width={frame.width}
      height={frame.height}
      font-family="Inter, system-ui, sans-serif"
    >
      <rect class="paper" {...frame} />
      <LevelShape level={pane.scene.value.root} window={frame} look={look} />
    </svg>,
    holder,
  );
  for (const helper of holder.querySelectorAll(".reach, .toggle rect")) helper.remove();
  const styles = [...holder.querySelectorAll("rect, path, text")].flatMap((shape) => {
    const style = getComputedStyle(shape);
    const names = shape.tagName === "text" ? TEXT_STYLE : SHAPE_STYLE;
    return names.map((name) => ({ shape, name, value: plainValue(style.getPropertyValue(name)) }));
  });
  for (const { shape, name, value } of styles) shape.setAttribute(name, value);
  holder.remove();
  // A name may hold control characters, which XML has no way to write.
  return new XMLSerializer().serializeToString(holder.children[0]).replace(/\p{Cc}/gu, " ");
}

async function toPng(svg: Blob): Promise<Blob> {
  const image = new Image();
  image.src = URL.createObjectURL(svg);
  await image.decode();
  URL.revokeObjectURL(image.src);
  const scale = Math.min(2, LARGEST_SIDE / Math.max(image.width, image.height));
  if (scale < 0.4) throw new Refusal("this graph is too large for a PNG", ["close some groups, or export an SVG"]);
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

export async function savePicture(pane: Pane, kind: "svg" | "png"): Promise<void> {
  const svg = new Blob([toSvg(pane)], { type: "image/svg+xml" });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(kind === "svg" ? svg : await toPng(svg));
  link.download = `${pane.tab.document.value.title.replace(/\.\w+$/, "")}.${kind}`;
  link.click();
  URL.revokeObjectURL(link.href);
}
