// Numbers and types as people read them.

// Locales take tens of milliseconds to load, and most counts need none.
export const counted = (count: number, noun: string): string =>
  `${count < 1000 ? count : count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function figure(value: number, digits = 4): string {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  return size !== 0 && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}

function scaled(value: number, base: number, units: string[]): string {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value) / Math.log(base))));
  return `${Number((value / base ** power).toPrecision(3))}${units[power]}`;
}

export const bytes = (count: number): string => scaled(count, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const quantity = (count: number): string => scaled(count, 1000, ["", " k", " M", " G", " T", " P"]);
export const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;

export function duration(ms: number): string {
  if (Math.abs(ms) >= 1000) return `${(ms / 1000).toFixed(2)} s`;
  return Math.abs(ms) >= 1 ? `${ms.toFixed(2)} ms` : `${(ms * 1000).toFixed(1)} µs`;
}

export interface ParsedType {
  dtype: string;
  sizes: string[];
}

/** Reads "f32[batch,3,max(a,b)]". */
export function parseType(type: string | null | undefined): ParsedType | undefined {
  const match = /^(\w*)\[(.*)\]$/s.exec(type ?? "");
  if (!match) return undefined;
  const sizes = match[2] ? [""] : [];
  let depth = 0;
  for (const letter of match[2]) {
    depth += Number(letter === "(") - Number(letter === ")");
    if (letter === "," && depth === 0) sizes.push("");
    else sizes[sizes.length - 1] += letter;
  }
  return { dtype: match[1], sizes };
}

export function shapeText(type: string | null | undefined): string {
  const sizes = parseType(type)?.sizes;
  if (!sizes) return type ?? "";
  return sizes.map((size) => (/[ +*/-]/.test(size) ? `(${size})` : size)).join("×") || "scalar";
}

/** For a wire, where f32 goes without saying, and `batch_size` is `batch`. */
export function compactType(type: string): string {
  const dtype = parseType(type)?.dtype;
  const shape = shapeText(type).replace(/_(size|length|len)\b/g, "");
  return !dtype || dtype === "f32" ? shape : `${dtype} ${shape}`;
}

/** The last part of a path. */
export const shortName = (name: string): string => name.slice(name.lastIndexOf("/") + 1) || name;
