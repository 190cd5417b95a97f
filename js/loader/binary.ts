import type {BinaryName} from '../public';
import {beside, compileResponse, fileOf, identify} from './compile';
import {canShareMemory, type Platform} from './features';
import type {Host, Source} from './host';
import {settings, type Place} from './settings';
import {messageOf, warnOnce} from './warn';

/** How long a place that the user named may take, before the package's own copy is used. */
const PLACE_LIMIT_MS = 10_000;

export interface LoadedBinary {
  readonly module: WebAssembly.Module;
  readonly binary: BinaryName;
  readonly location?: string;
}

/** Where a place may hold a binary of ours, best first. */
function locationsIn(place: Place, binary: BinaryName): string[] {
  const file = fileOf(binary);
  if ('prefix' in place) return [place.prefix + file];
  if ('file' in place) return [...new Set([place.file, beside(place.file, file)])];
  const ours = place.map[file];
  if (ours) return [ours];
  const old = place.map[`tfjs-backend-wasm-${canShareMemory() ? 'threaded-' : ''}simd.wasm`];
  return old ? locationsIn({file: old}, binary) : [];
}

function userSource(platform: Platform, host: Host, location: string): Source {
  const compile = settings.usePlatformFetch
    ? async (signal: AbortSignal) =>
        compileResponse(await platform.fetch(location, {credentials: 'same-origin', signal}))
    : (signal: AbortSignal) => host.compile(location, signal);
  return {
    name: location,
    location,
    compile: () =>
      new Promise((resolve, reject) => {
        const controller = new AbortController();
        // Rejects by itself, since a platform's fetch may ignore the signal.
        const timer = setTimeout(() => {
          reject(new Error(`it did not arrive in ${PLACE_LIMIT_MS} ms`));
          controller.abort();
        }, PLACE_LIMIT_MS);
        compile(controller.signal)
          .finally(() => clearTimeout(timer))
          .then(resolve, reject);
      }),
  };
}

/** Compiles the binary from the place that the user named, or else from the package. */
export async function loadBinary(
  platform: Platform,
  host: Host,
  wanted: BinaryName,
): Promise<LoadedBinary> {
  const {place} = settings;
  if (place && 'module' in place) return {module: place.module, binary: identify(place.module)};
  const locations = place ? locationsIn(place, wanted) : [];
  const named = locations.map((location) => userSource(platform, host, location));
  const packaged = host
    .packaged(wanted)
    .filter(({location}) => location === undefined || !locations.includes(location));
  let failures = '';
  for (const source of [...named, ...packaged]) {
    try {
      const module = await source.compile();
      const binary = identify(module);
      if (named.length > 0 && !named.includes(source)) {
        warnOnce(
          'place',
          'using the binary that came with the package, because the place given to setWasmPaths ' +
            `has none of ours. Remove that call, or copy dist/kestrel-*.wasm there.${failures}`,
        );
      }
      return {module, binary, location: source.location};
    } catch (error) {
      failures += `\n  ${source.name}: ${messageOf(error)}`;
    }
  }
  throw new Error(
    `The wasm backend could not load ${fileOf(wanted)}. Serve it beside the script, or name its ` +
      `folder with setWasmPaths. In a service worker, use tfjs-backend-kestrel/inline. Where ` +
      `compiling is forbidden, call setWasmModule. Tried:${failures}`,
  );
}
