// Gets the bytes of a model, and of the files beside it.
import type {LoadOptions, ModelSource} from './public';
import {fail} from './tensors';

/** What Node has and browsers lack. */
export interface Disk {
  read(path: string): Promise<Uint8Array>;
  /** Fails if links lead out of the model's folder. */
  readBeside(modelPath: string, name: string): Promise<Uint8Array>;
}

export interface ModelFile {
  readonly bytes: Uint8Array;
  /** Absent if the model came as bytes. */
  readonly readBeside?: (name: string) => Promise<Uint8Array>;
}

async function download(
  url: string,
  {fetchFunc = fetch, requestInit, onProgress}: LoadOptions,
): Promise<Uint8Array> {
  const response = await fetchFunc(url, requestInit);
  if (!response.ok) fail(`the server answered ${url} with status ${response.status}.`);
  const length = Number(response.headers.get('Content-Length'));
  if (!onProgress || !length || !response.body) return new Uint8Array(await response.arrayBuffer());
  let arrived = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, next) {
      // The length is that of the compressed body, if it is one.
      onProgress(Math.min((arrived += chunk.length) / length, 0.99));
      next.enqueue(chunk);
    },
  });
  return new Uint8Array(await new Response(response.body.pipeThrough(counter)).arrayBuffer());
}

export function bytesOf(source: ArrayBuffer | ArrayBufferView): Uint8Array {
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  return typeof source?.byteLength === 'number'
    ? new Uint8Array(source)
    : fail('expected a URL, a path or bytes.');
}

export const isLocation = (source: unknown): source is string | URL =>
  typeof source === 'string' || source instanceof URL;

export async function openFile(
  source: ModelSource,
  options: LoadOptions,
  disk?: Disk,
): Promise<ModelFile> {
  if (!isLocation(source)) return {bytes: bytesOf(source)};
  const location = String(source);
  if (disk && !options.fetchFunc && !/^(https?|data|blob):/.test(location)) {
    return {
      bytes: await disk.read(location),
      readBeside: (name) => disk.readBeside(location, name),
    };
  }
  const [, folder, query] = /^([^?#]*\/)?[^?#]*(\?[^#]*)?/.exec(location)!;
  const beside = (name: string) =>
    `${folder ?? ''}${name.split('/').map(encodeURIComponent).join('/')}${query ?? ''}`;
  return {
    bytes: await download(location, options),
    readBeside: (name) => download(beside(name), {...options, onProgress: undefined}),
  };
}

export type Format = 'ONNX' | 'TFLite';

/** Names the usual things that stand in a model's place. */
export function requireFormat(bytes: Uint8Array, format: Format): void {
  const start = String.fromCharCode(...bytes.subarray(0, 256));
  const isTFLite = start.startsWith('TFL3', 4);
  if (isTFLite && format === 'TFLite') return;
  if (isTFLite)
    fail("it is a TFLite file. Use loadTFLiteModel from 'tfjs-backend-kestrel/tflite'.");
  if (bytes.length === 0) fail('it is empty.');
  if (/^(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml|!--)/i.test(start))
    fail('it is an HTML page. Check the URL.');
  if (start.startsWith('version https://git-lfs'))
    fail("it is a Git LFS pointer. Fetch the file with 'git lfs pull'.");
  if (/^\s*\{\s*"/.test(start)) fail('it is JSON. For a TF.js model, use tf.loadGraphModel.');
  if (start.startsWith('ORTM', 4))
    fail("it is in onnxruntime's own format, ORT. Use the .onnx file.");
  if (format === 'ONNX') return;
  // Writers put the version of the format first, as field 1.
  if (bytes[0] === 8)
    fail("it looks like an ONNX file. Use loadOnnxModel from 'tfjs-backend-kestrel/onnx'.");
  fail('it is not a TFLite file.');
}
