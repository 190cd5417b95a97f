const warned = new Set<string>();

export function warn(message: string): void {
  console.warn(`tfjs-backend-kestrel: ${message}`);
}

/** Warns once for each topic, however often the backend is started. */
export function warnOnce(topic: string, message: string): void {
  if (warned.has(topic)) return;
  warned.add(topic);
  warn(message);
}

export function messageOf(error: unknown): string {
  // Not `instanceof Error`: under Jest, errors from Node itself come from another realm.
  return (error as Partial<Error> | undefined)?.message ?? String(error);
}
