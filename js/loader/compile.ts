import type {BinaryName} from '../public';
import type {Source} from './host';

export const fileOf = (binary: BinaryName) => `kestrel-${binary}.wasm` as const;

/** The location of a file in the same folder as another. */
export const beside = (location: string, file: string): string =>
  location.replace(/[^/\\?#]*([?#].*)?$/, file);

/** Tells which of our binaries a module is, and throws if this shim cannot run on it. */
export function identify(module: WebAssembly.Module): BinaryName {
  const binary = (['simd', 'relaxed-simd'] as const).find(
    (name) => WebAssembly.Module.customSections(module, `kestrel ${name} ${BUILD_ABI}`).length > 0,
  );
  if (!binary) throw new Error(`it is not a binary of tfjs-backend-kestrel ${BUILD_VERSION}`);
  return binary;
}

export async function compileBytes(bytes: Uint8Array<ArrayBuffer>): Promise<WebAssembly.Module> {
  try {
    return await WebAssembly.compile(bytes);
  } catch (error) {
    const isHtml = /^(\xef\xbb\xbf)?\s*</.test(String.fromCharCode(...bytes.subarray(0, 256)));
    throw isHtml ? new Error('it is an HTML page, not WebAssembly', {cause: error}) : error;
  }
}

/** Takes a response of the platform's fetch too, which may be no real Response. */
export async function compileResponse(response: Response): Promise<WebAssembly.Module> {
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  return compileBytes(new Uint8Array(await response.arrayBuffer()));
}

export async function compileUrl(url: string, signal?: AbortSignal): Promise<WebAssembly.Module> {
  const response = await fetch(url, {signal});
  // Streaming lets the browser cache the machine code, but insists on the MIME type.
  return response.ok && response.headers.get('Content-Type') === 'application/wasm'
    ? WebAssembly.compileStreaming(response)
    : compileResponse(response);
}

/** Compiles a binary that is gzipped and in base64. */
export function compileText(text: string): Promise<WebAssembly.Module> {
  const characters = atob(text);
  const gzipped = new Uint8Array(characters.length);
  for (let i = 0; i < gzipped.length; i++) gzipped[i] = characters.charCodeAt(i);
  const stream = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream('gzip'));
  return compileResponse(new Response(stream));
}

/**
 * The binary as a JavaScript module. A dynamic import is the one kind of reference that every
 * bundler follows with no configuration.
 */
export function embedded(binary: BinaryName): Source {
  return {
    name: `the module kestrel-${binary}.mjs`,
    async compile() {
      const {default: text} = await (binary === 'simd'
        ? import('./kestrel-simd.mjs')
        : import('./kestrel-relaxed-simd.mjs'));
      return compileText(text);
    },
  };
}
