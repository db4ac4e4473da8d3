// Sizes come from an estimate of the text's width, so a layout is the same in every browser and needs no DOM.
import type { Group, Item } from "../graph/groups";
import { counted } from "../ui/format";

export const GROUP_HEADER = 30;
export const GROUP_PADDING = 20;
export const TITLE_CHARS = 30;
export const DETAIL_CHARS = 28;

export function textWidth(text: string, size: number): number {
  let ems = 0;
  for (const letter of text) {
    if (/[iljtfr.,:/|[\]() ]/.test(letter)) ems += 0.38;
    else ems += /[A-Zmw]/.test(letter) ? 0.76 : letter > "\u2e7f" ? 1 : 0.62;
  }
  return ems * size;
}

export function shortened(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const tail = Math.floor(limit / 2);
  return `${text.slice(0, limit - tail - 1)}…${text.slice(-tail)}`;
}

export function detailOf(item: Item): string {
  if (item.kind !== "group") return shortened(item.detail, DETAIL_CHARS);
  const size = counted(item.vertices.length, item.vertices[0].kind === "layer" ? "layer" : "node");
  return item.repeat ? `${size} · ${item.repeat.index} of ${item.repeat.count} alike` : size;
}

export function headingOf({ title, repeat }: Group): string {
  return shortened(title, TITLE_CHARS) + (repeat ? ` · ${repeat.index} of ${repeat.count}` : "");
}

export function headerWidth(group: Group): number {
  return textWidth(headingOf(group), 11.5) + 48;
}

export function sizeOf(item: Item): { width: number; height: number } {
  const title = textWidth(shortened(item.title, TITLE_CHARS), 13);
  if (item.kind === "input" || item.kind === "output")
    return { width: Math.ceil(Math.max(64, title + 32)), height: 28 };
  const detail = detailOf(item);
  const text = Math.max(title + (item.kind === "group" ? 16 : 0), textWidth(detail, 10.5));
  return { width: Math.ceil(Math.max(104, text + 28)), height: detail ? 44 : 30 };
}
