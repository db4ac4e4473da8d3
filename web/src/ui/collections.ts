export function push<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

// Math.max(...values) overflows the stack on a large graph.
export const largest = (values: number[]): number => values.reduce((most, value) => Math.max(most, value), -Infinity);

export const unique = <T>(values: Iterable<T>): T[] => [...new Set(values)];
