const warned = new Set<string>();

/** Warns once for each topic, however often the backend is started. */
export function warnOnce(topic: string, message: string): void {
  if (warned.has(topic)) return;
  warned.add(topic);
  console.warn(`tfjs-backend-kestrel: ${message}`);
}

export function messageOf(error: unknown): string {
  // Not `instanceof Error`: under Jest, errors from Node itself come from another realm.
  return (error as Partial<Error> | undefined)?.message ?? String(error);
}
