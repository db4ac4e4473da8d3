// The weights and attributes that suit an operator, given its first input.
import type { Attribute } from "../contract";
import type { ParsedType } from "../ui/format";

export interface Fitted {
  slot: number;
  role: string;
  dtype: string;
  sizes: number[];
  values?: string; // Absent: random.
}

export interface Situation {
  input: ParsedType;
  opset: number;
  attribute: (name: string) => number[] | undefined;
  weight: (slot: number) => number[] | undefined; // Its sizes now. Free choices, such as a Conv's filters, are kept.
}

const FILTERS = 16;
const CLASSES = 10;

function weightsOf(op: string, { input, opset, attribute, weight }: Situation): Fitted[] {
  const sizes = input.sizes.map(Number);
  const { dtype } = input;
  const [channels, last] = [sizes[1], sizes[sizes.length - 1]];
  const flag = (name: string, fallback: number): number => attribute(name)?.[0] ?? fallback;
  const random = (slot: number, role: string, shape: number[]): Fitted => ({ slot, role, dtype, sizes: shape });
  const filled = (slot: number, role: string, shape: number[], values: string, type = dtype): Fitted => ({
    ...random(slot, role, shape),
    dtype: type,
    values,
  });
  const affine = (shape: number[]): Fitted[] => [filled(1, "scale", shape, "1"), filled(2, "bias", shape, "0")];
  const group = flag("group", 1);
  const kept = weight(1);
  const taps =
    attribute("kernel_shape") ?? (kept?.length === sizes.length ? kept.slice(2) : sizes.slice(2).map(() => 3));

  switch (op) {
    case "Conv": {
      const filters = Math.ceil((kept?.[0] ?? FILTERS) / group) * group;
      return [random(1, "weight", [filters, channels / group, ...taps]), filled(2, "bias", [filters], "0")];
    }
    case "ConvTranspose": {
      const filters = kept?.[1] ?? FILTERS;
      return [random(1, "weight", [channels, filters, ...taps]), filled(2, "bias", [filters * group], "0")];
    }
    case "Gemm": {
      const inner = flag("transA", 0) ? sizes[0] : last;
      const columns = kept?.[flag("transB", 0) ? 0 : 1] ?? CLASSES;
      const shape = flag("transB", 0) ? [columns, inner] : [inner, columns];
      return sizes.length === 2 ? [random(1, "weight", shape), filled(2, "bias", [columns], "0")] : [];
    }
    case "MatMul":
      return [random(1, "weight", [last, kept?.at(-1) ?? last])];
    case "BatchNormalization":
      return [...affine([channels]), filled(3, "mean", [channels], "0"), filled(4, "variance", [channels], "1")];
    case "InstanceNormalization":
      return affine([channels]);
    case "GroupNormalization":
      return affine([opset >= 21 ? channels : flag("num_groups", 1)]);
    case "LayerNormalization":
      return affine(sizes.slice(flag("axis", -1)));
    case "RMSNormalization":
      return affine(sizes.slice(flag("axis", -1))).slice(0, 1);
    case "PRelu":
      return [filled(1, "slope", [channels, ...sizes.slice(2).map(() => 1)], "0.25")];
    case "Reshape":
      return kept ? [] : [filled(1, "shape", [2], "0, -1", "i64")];
    default:
      return [];
  }
}

/** Leaves out a weight that would depend on a symbolic size. */
export function fittedWeights(op: string, situation: Situation): Fitted[] {
  return weightsOf(op, situation).filter(({ sizes }) => sizes.every((size) => Number.isInteger(size) && size > 0));
}

export function startingAttributes(op: string, input: ParsedType | undefined): Attribute[] {
  const axes = Math.max(1, (input?.sizes.length ?? 4) - 2);
  const ints = (name: string, value: number, count: number): Attribute => ({
    name,
    type: "ints",
    text: Array<number>(count).fill(value).join(", "),
  });
  const int = (name: string): Attribute => ({ name, type: "int", text: "1" });
  if (op === "Conv") return [ints("pads", 1, 2 * axes)];
  if (/^(Max|Average|Lp)Pool$/.test(op)) return [ints("kernel_shape", 2, axes), ints("strides", 2, axes)];
  if (op === "Concat") return [int("axis")];
  if (op === "Cast") return [int("to")];
  return op === "GroupNormalization" ? [int("num_groups")] : [];
}
