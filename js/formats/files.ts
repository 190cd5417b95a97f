// Gets a model's file, and the files beside it.
import {copyInto} from '../native/copy';
import type {LoadOptions, ModelSource} from './public';

export interface File {
  readonly size: number;
  /** Fills `to` from `offset` on, as far as the file goes, and returns how many bytes that is. */
  read(to: Uint8Array, offset: number): number;
}

export interface Source {
  readonly main: File;
  readonly signal: AbortSignal | undefined;
  /** The files of external data. */
  openBeside(names: readonly string[]): Promise<File[]>;
}

/** What Node has and browsers lack. A file stays open until the function that it adds to `ends` is called. */
export interface Disk {
  open(path: string, ends: (() => void)[]): File;
  /** Fails if links lead out of the model's folder. */
  pathBeside(modelPath: string, name: string): string;
}

export type Bytes = ArrayBufferLike | ArrayBufferView;

export interface SourceOptions extends LoadOptions {
  externalData?: Record<string, Bytes | string>;
}

/** A small ONNX file may yet turn out to have external data, so it takes less of the progress. */
const LIKELY_DATA_BYTES = 2 ** 21;

export function fileOf(source: Bytes): File {
  if (typeof source?.byteLength !== 'number') throw new Error('expected a URL, a path or bytes.');
  const bytes = ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
  return {
    size: bytes.length,
    read(to, offset) {
      const piece = bytes.subarray(offset, offset + to.length);
      copyInto(to.subarray(0, piece.length), piece);
      return piece.length;
    },
  };
}

export const isLocation = (source: unknown): source is string | URL =>
  typeof source === 'string' || source instanceof URL;

/** The length is that of the compressed body, if it is one. */
const lengthOf = (response: Response): number => Number(response.headers.get('Content-Length'));

/** Takes the bodies of some responses, and tells `report` what share of them has arrived. */
function download(responses: Response[], report?: (share: number) => void): Promise<File[]> {
  const total = responses.reduce((sum, response) => sum + lengthOf(response), 0);
  let arrived = 0;
  const counted = (response: Response) => {
    if (!report || !total || !response.body) return response;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, next) {
        report(Math.min((arrived += chunk.length) / total, 0.99));
        next.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(counter));
  };
  return Promise.all(responses.map(async (each) => fileOf(await counted(each).arrayBuffer())));
}

/** It keeps the query. Some stores write the slashes of a path as %2F. */
function urlBeside(url: string, name: string): string {
  const [, folder = '', slash, query = ''] = /^([^?#]*(\/|%2F))?[^?#]*(\?[^#]*)?/i.exec(url)!;
  const parts = name.split('/').filter((part) => part !== '.' && part !== '');
  return folder + parts.map(encodeURIComponent).join(slash ?? '/') + query;
}

export async function fetchFile(url: string, options: LoadOptions): Promise<Response> {
  const {fetchFunc = fetch, requestInit} = options;
  const response = await fetchFunc(url, requestInit);
  if (!response.ok) throw new Error(`the server answered ${url} with status ${response.status}.`);
  return response;
}

/** The data may be beside the model's URL, as on a hub, or beside the one to which that leads. */
async function fetchBeside(urls: string[], name: string, options: LoadOptions): Promise<Response> {
  // The hash is that of the model alone.
  const own = {...options, requestInit: {...options.requestInit, integrity: undefined}};
  const [first, redirected] = urls.map((url) => urlBeside(url, name));
  if (redirected === undefined) return fetchFile(first!, own);
  const response = await fetchFile(first!, own).catch(() => undefined);
  if (response && !response.headers.get('Content-Type')?.includes('text/html')) return response;
  await response?.body?.cancel();
  return fetchFile(redirected, own);
}

/** Calls `use` while the files are open. `mayHaveData` is for the progress. */
export async function withSource<T>(
  given: ModelSource,
  options: SourceOptions,
  {disk, mayHaveData}: {disk?: Disk; mayHaveData: boolean},
  use: (source: Source) => Promise<T>,
): Promise<T> {
  const {externalData = {}, onProgress} = options;
  const signal = options.requestInit?.signal ?? undefined;
  const ends: (() => void)[] = [];
  let main: File;
  let openOthers = (names: string[]): File[] | Promise<File[]> =>
    names.map((name) => {
      throw new Error(`it needs the file '${name}'. Load it by URL or path, or pass externalData.`);
    });
  const passed = new Map(
    Object.entries(externalData).map(([name, bytes]) => [name.replace(/^(\.\/)+/, ''), bytes]),
  );
  const isPath = (location: string) =>
    disk !== undefined && !options.fetchFunc && !/^(https?|data|blob):/.test(location);
  const openPassed = async (data: Bytes | string) => {
    if (typeof data !== 'string') return fileOf(data);
    if (isPath(data)) return disk!.open(data, ends);
    return fileOf(await (await fetchFile(data, options)).arrayBuffer());
  };
  const openBeside = async (names: readonly string[]) => {
    const others = await openOthers(names.filter((name) => !passed.has(name)));
    return Promise.all(
      names.map(async (name) =>
        passed.has(name) ? openPassed(passed.get(name)!) : others.shift()!,
      ),
    );
  };
  signal?.throwIfAborted();
  onProgress?.(0);
  try {
    const location = isLocation(given) ? String(given) : undefined;
    if (location === undefined) {
      main = fileOf(given as Bytes);
    } else if (disk && isPath(location)) {
      main = disk.open(location, ends);
      openOthers = (names) => names.map((name) => disk.open(disk.pathBeside(location, name), ends));
    } else {
      const response = await fetchFile(location, options);
      const part =
        lengthOf(response) / (lengthOf(response) + (mayHaveData ? LIKELY_DATA_BYTES : 0)) || 0;
      [main] = (await download(
        [response],
        onProgress && ((share) => onProgress(share * part)),
      )) as [File];
      const urls = response.redirected ? [location, response.url] : [location];
      openOthers = async (names) =>
        download(
          await Promise.all(names.map((name) => fetchBeside(urls, name, options))),
          onProgress && ((share) => onProgress(part + share * (1 - part))),
        );
    }
    return await use({main, signal, openBeside});
  } finally {
    for (const end of ends) end();
  }
}
