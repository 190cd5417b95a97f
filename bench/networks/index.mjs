// The files that the benchmark writes for itself, by their names under `generated/`.
import {asOnnx, asTFLite, mobileNet, resNet} from './quantized.mjs';
import {lstm, transformer} from './sequences.mjs';

const ENCODER = {layers: 6, width: 384, heads: 12, words: 8192};
const DECODER = {layers: 4, width: 256, heads: 4, words: 8192, isDecoder: true};

/** @type {Record<string, () => Buffer>} */
const WRITERS = {
  'encoder.onnx': () => transformer(ENCODER),
  'encoder-int8.onnx': () => transformer({...ENCODER, isInt8: true}),
  'decoder.onnx': () => transformer(DECODER),
  'decoder-int8.onnx': () => transformer({...DECODER, isInt8: true}),
  'lstm.onnx': lstm,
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
