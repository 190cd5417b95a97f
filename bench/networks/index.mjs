// The files that the benchmark writes for itself, by their names under `generated/`.
import {ggufLlama} from './gguf.mjs';
import {exportedLlama, fusedLlama} from './llama.mjs';
import {asOnnx, asTFLite, mobileNet, resNet} from './quantized.mjs';
import {lstm, transformer} from './sequences.mjs';

const ENCODER = {layers: 6, width: 384, heads: 12, words: 8192};
const DECODER = {layers: 4, width: 256, heads: 4, words: 8192, isDecoder: true};
const SMALL = {layers: 12, width: 256, heads: 8, keyHeads: 2, inner: 704, words: 8192};
const MIDDLE = {layers: 12, width: 512, heads: 8, keyHeads: 2, inner: 1536, words: 32000};
/** Those of SmolLM2-135M. */
const LARGE = {layers: 30, width: 576, heads: 9, keyHeads: 3, inner: 1536, words: 49152};

/** @type {Record<string, () => Buffer>} */
const WRITERS = {
  'encoder.onnx': () => transformer(ENCODER),
  'encoder-int8.onnx': () => transformer({...ENCODER, isInt8: true}),
  'decoder.onnx': () => transformer(DECODER),
  'decoder-int8.onnx': () => transformer({...DECODER, isInt8: true}),
  'lstm.onnx': lstm,
  'llama.onnx': () => exportedLlama(SMALL),
  'llama-int8.onnx': () => exportedLlama({...SMALL, words: 32000}, true),
  'llama-q4.onnx': () => fusedLlama(LARGE),
  'llama-q4f16.onnx': () => fusedLlama(MIDDLE, 'float16'),
  'llama-q4.gguf': () => ggufLlama(LARGE),
  'mobilenet-int8.tflite': () => mobileNet(asTFLite()),
  'resnet-int8.tflite': () => resNet(asTFLite()),
  'mobilenet-int8.onnx': () => mobileNet(asOnnx()),
  'resnet-int8.onnx': () => resNet(asOnnx()),
};

/** @type {{name?: string, bytes?: Buffer}} */
let latest = {};

/** @param {string} name */
export function generatedFile(name) {
  if (latest.name !== name) latest = {name, bytes: WRITERS[name]()};
  return /** @type {Buffer} */ (latest.bytes);
}
