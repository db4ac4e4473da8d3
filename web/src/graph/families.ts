import type { Family } from "./network";

// Matched against ONNX operators and against the layer types of any runtime. The first match wins.
const PATTERNS: [Family, RegExp][] = [
  ["constant", /^(constant|shape$|size$|range$)/i],
  ["control", /^(if|loop|scan)$/i],
  ["linear", /conv(?!ert)|gemm|mat_?mul|matrixmul|einsum|attention|fullyconn|lstm|gru|rnn/i],
  ["norm", /norm|lrn|softmax|^scale$/i],
  ["pool", /pool|reduce|argm|topk|resize|upsample/i],
  ["activation", /relu|[gs]elu|^c?elu|silu|sigmoid|tanh|swish|mish|softplus|softsign|clip|^erf|activation/i],
  ["move", /shape|transpose|squeeze|flatten|concat|split|slice|gather|scatter|pad|tile|expand|cast|identity|dropout/i],
  ["move", /reformat|reorder|shuffle|copy|noop|quantize|depthto|spaceto/i],
];

const known = new Map<string, Family>();

export function familyOf(type: string): Family {
  const family = known.get(type) ?? PATTERNS.find(([, pattern]) => pattern.test(type))?.[0] ?? "math";
  known.set(type, family);
  return family;
}
