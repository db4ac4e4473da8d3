import { idOf, type Network } from "./network";

export interface Match {
  id: string;
  title: string;
  detail: string;
}

/** Lower is better. Every word must occur; a whole word beats a prefix, which beats the middle. */
export function matchScore(words: string[], ...texts: string[]): number | undefined {
  const lowered = texts.map((text) => text.toLowerCase());
  let score = 0;
  for (const word of words) {
    if (lowered.includes(word)) continue;
    if (lowered.some((text) => text.startsWith(word) || text.endsWith(`/${word}`))) score += 1;
    else if (lowered.some((text) => text.includes(word))) score += 2;
    else return undefined;
  }
  return score;
}

export const wordsOf = (query: string): string[] => query.toLowerCase().split(/\s+/).filter(Boolean);

/** Vertices come before tensors that match as well, and otherwise the graph's order holds. */
export function search(network: Network, query: string): (Match & { score: number })[] {
  const words = wordsOf(query);
  const found: (Match & { score: number })[] = [];
  for (const { id, kind, name, title } of network.vertices) {
    const score = matchScore(words, name, title);
    if (score !== undefined) found.push({ id, title: name, detail: title === name ? kind : title, score });
  }
  for (const tensor of new Set([...network.producers.keys(), ...network.readers.keys()])) {
    const score = words.length > 0 ? matchScore(words, tensor) : undefined;
    const detail = network.types.get(tensor) ?? "tensor";
    if (score !== undefined) found.push({ id: idOf("tensor", tensor), title: tensor, detail, score: score + 0.5 });
  }
  return found.sort((a, b) => a.score - b.score);
}
