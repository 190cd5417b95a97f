// The names in the C++ tables of ops.
import fs from 'node:fs';

/** `format` is 'onnx' or 'tflite'. A name that two domains have comes twice. */
export function opsOf(format) {
  const folder = new URL(`../../../src/models/${format}/ops/`, import.meta.url);
  return fs
    .readdirSync(folder)
    .flatMap((file) => [
      ...fs
        .readFileSync(new URL(file, folder), 'utf8')
        .matchAll(/\{"(?:custom )?([A-Z]\w+)",\s+\d/g),
    ])
    .map(([, name]) => name);
}
