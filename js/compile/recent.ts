/** Sets a key as the most recent, and returns the value that had to make way. */
export function remember<T>(
  map: Map<string, T>,
  key: string,
  value: T,
  most: number,
): T | undefined {
  map.delete(key);
  map.set(key, value);
  if (map.size <= most) return undefined;
  const [oldestKey, oldest] = map.entries().next().value!;
  map.delete(oldestKey);
  return oldest;
}
