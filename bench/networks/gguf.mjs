// The same architecture for llama.cpp: a GGUF file with random weights in Q4_0, and no vocabulary.
import {randomValues} from '../workloads/workload.mjs';
import {halfOf} from './llama.mjs';

const ALIGNMENT = 32;
const [UINT32, FLOAT32, STRING] = [4, 6, 8];
const [F32, Q4_0] = [0, 2];

const word = (/** @type {number} */ x) => Buffer.from(Uint32Array.of(x).buffer);
const long = (/** @type {number} */ x) => Buffer.from(BigUint64Array.of(BigInt(x)).buffer);
const text = (/** @type {string} */ x) => Buffer.concat([long(x.length), Buffer.from(x)]);
const aligned = (/** @type {Buffer} */ bytes) =>
  Buffer.concat([bytes, Buffer.alloc(-bytes.length & (ALIGNMENT - 1))]);

/** @param {[string, string | number]} entry */
function setting([key, value]) {
  if (typeof value === 'string') return [text(key), word(STRING), text(value)];
  if (Number.isInteger(value)) return [text(key), word(UINT32), word(value)];
  return [text(key), word(FLOAT32), Buffer.from(Float32Array.of(value).buffer)];
}

/**
 * A vector is of ones. Each 32 weights of a matrix are a float16 scale and 16 bytes.
 * @param {number[]} shape
 * @param {number} seed
 */
function elementsOf([depth, rows], seed) {
  if (rows === undefined) return Buffer.from(new Float32Array(depth).fill(1).buffer);
  const bytes = Buffer.from(Uint8Array.from(randomValues([rows, depth / 32, 18], seed, 0, 256)));
  const scale = halfOf(0.15 / depth ** 0.5);
  for (let at = 0; at < bytes.length; at += 18) bytes.writeUInt16LE(scale, at);
  return bytes;
}

/** @param {import('./llama.mjs').Sizes} sizes */
export function ggufLlama({layers, width, heads, keyHeads, inner, words}) {
  const settings = Object.entries({
    'general.architecture': 'llama',
    'tokenizer.ggml.model': 'no_vocab',
    'llama.vocab_size': words,
    'llama.context_length': 2048,
    'llama.block_count': layers,
    'llama.embedding_length': width,
    'llama.feed_forward_length': inner,
    'llama.attention.head_count': heads,
    'llama.attention.head_count_kv': keyHeads,
    'llama.attention.layer_norm_rms_epsilon': 1e-5,
  });
  const shared = (width / heads) * keyHeads;
  const layer = {
    attn_norm: [width],
    attn_q: [width, width],
    attn_k: [width, shared],
    attn_v: [width, shared],
    attn_output: [width, width],
    ffn_norm: [width],
    ffn_gate: [width, inner],
    ffn_up: [width, inner],
    ffn_down: [inner, width],
  };
  const tensors = Object.entries({
    token_embd: [width, words],
    output_norm: [width],
    output: [width, words],
  });
  for (let i = 0; i < layers; i++) {
    for (const [name, shape] of Object.entries(layer)) tensors.push([`blk.${i}.${name}`, shape]);
  }
  const data = tensors.map(([, shape], seed) => aligned(elementsOf(shape, seed)));
  let offset = 0;
  const descriptions = tensors.flatMap(([name, shape], i) => {
    const type = word(shape.length === 1 ? F32 : Q4_0);
    const place = long(offset);
    offset += data[i].length;
    return [text(`${name}.weight`), word(shape.length), ...shape.map(long), type, place];
  });
  const head = [Buffer.from('GGUF'), word(3), long(tensors.length), long(settings.length)];
  return Buffer.concat([
    aligned(Buffer.concat([...head, ...settings.flatMap(setting), ...descriptions])),
    ...data,
  ]);
}
