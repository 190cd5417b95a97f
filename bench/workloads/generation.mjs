// Text models with random weights, on sizes that change at every call.
import fs from 'node:fs';
import path from 'node:path';

import {ROOT} from '../../scripts/lib/shell.mjs';
import {generatedFile} from '../networks/index.mjs';
import {halfOf} from '../networks/llama.mjs';
import {row} from './sessions.mjs';
import {randomValues} from './workload.mjs';

/** @typedef {import('./sessions.mjs').SessionWorkload} SessionWorkload */

/** The first process to ask for a file writes it for the others. */
const generated = (/** @type {string} */ name) => async () => {
  const file = path.join(ROOT, 'build/generated', name);
  if (!process.send) {
    fs.mkdirSync(path.dirname(file), {recursive: true});
    fs.writeFileSync(file, generatedFile(name));
  }
  return file;
};

/**
 * A random cache of `after` tokens grows for 64 calls, across jobs, and then starts again. An empty
 * one stays so.
 * @param {number} after
 * @param {(call: number) => number} lengthOf
 * @returns {SessionWorkload['feeder']}
 */
const tokens = (after, lengthOf) => (ort, session) => {
  const pasts = /** @type {any[]} */ (session.inputMetadata).flatMap(
    ({name, type, shape}, seed) => {
      if (!name.startsWith('past')) return [];
      const dims = [1, shape[1], after, shape[3]];
      const values = randomValues(dims, seed, -1, 1);
      return {
        name,
        first: new ort.Tensor(
          type,
          type === 'float16' ? Uint16Array.from(values, halfOf) : values,
          dims,
        ),
      };
    },
  );
  let turn = 0;
  return (call, _, latest) => {
    const [before, length] = [after && after + (turn++ % 64), lengthOf(call)];
    /** @type {import('./sessions.mjs').Tensors} */
    const named = {
      position_ids: row(ort, length, (i) => before + i),
      attention_mask: row(ort, before + length, () => 1),
    };
    for (const {name, first} of pasts) {
      named[name] = before > after ? latest[name.replace('past_key_values', 'present')] : first;
    }
    const ids = row(ort, length, (i) => (300 + 37 * (before + i)) % 8192);
    return Object.fromEntries(session.inputNames.map((name) => [name, named[name] ?? ids]));
  };
};

/** @type {(name: string, file: string, after: number, calls: number, tolerance?: number) => SessionWorkload} */
const decoding = (name, file, after, calls, tolerance) => ({
  name,
  file: generated(file),
  feeder: tokens(after, () => 1),
  calls,
  tolerance,
});

/** @type {(name: string, file: string, longest: number, calls: number, tolerance?: number) => SessionWorkload} */
const texts = (name, file, longest, calls, tolerance) => ({
  name,
  file: generated(file),
  feeder: tokens(0, (call) => longest - call),
  calls,
  tolerance,
});

/** @type {SessionWorkload[]} */
export const GENERATION = [
  {
    ...decoding('4-bit tokens', 'llama-q4.onnx', 32, 8),
    gguf: {file: 'llama-q4.gguf', after: 32, calls: 8},
  },
  decoding('4-bit tokens, after 1000', 'llama-q4.onnx', 1000, 8),
  decoding('4-bit tokens, float16', 'llama-q4f16.onnx', 200, 12, 0.02),
  texts('4-bit prompts', 'llama-q4.onnx', 80, 1),
  decoding('exported tokens', 'llama.onnx', 100, 30),
  decoding('exported, after 900', 'llama.onnx', 900, 30),
  decoding('exported tokens, int8', 'llama-int8.onnx', 100, 30, 0.1),
  texts('texts', 'encoder.onnx', 24, 16),
  texts('texts, int8', 'encoder-int8.onnx', 24, 16, 0.05),
];
