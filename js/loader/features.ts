import type {BinaryName} from '../public';

/** Whether the engine accepts a function that consists of these instructions. */
function accepts(instructions: number[]): boolean {
  const body = [0, ...instructions, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const types = [1, 4, 1, 0x60, 0, 0];
  const functions = [3, 2, 1, 0];
  const code = [10, body.length + 2, 1, body.length, ...body];
  return (
    typeof WebAssembly === 'object' &&
    WebAssembly.validate(new Uint8Array([...header, ...types, ...functions, ...code]))
  );
}

const ZERO_VECTOR = [0x41, 0, 0xfd, 0x0f];
const RELAXED_MADD = [0xfd, 0x85, 0x02];
const DROP = 0x1a;

/** How to find each feature, by the name of its flag in TF.js. */
export const FEATURES = {
  WASM_HAS_SIMD_SUPPORT: () => accepts([...ZERO_VECTOR, DROP]),
  WASM_HAS_RELAXED_SIMD_SUPPORT: () =>
    accepts([...ZERO_VECTOR, ...ZERO_VECTOR, ...ZERO_VECTOR, ...RELAXED_MADD, DROP]),
  WASM_HAS_MULTITHREAD_SUPPORT: canShareMemory,
};

/** What the API above the loader decides. */
export interface Platform {
  readonly threads: number | undefined;
  has(feature: keyof typeof FEATURES): unknown;
  fetch(location: string, init: RequestInit): Promise<Response>;
}

/** Browsers hide SharedArrayBuffer wherever a memory cannot be sent to a worker. */
export function canShareMemory(): boolean {
  return typeof SharedArrayBuffer === 'function';
}

export async function chooseBinary(platform: Platform): Promise<BinaryName> {
  if (!(await platform.has('WASM_HAS_SIMD_SUPPORT'))) {
    throw new Error(
      'The wasm backend needs WebAssembly SIMD, and WASM_HAS_SIMD_SUPPORT is false. Use ' +
        "Chrome 97, Firefox 114, Safari 16.6, Node 20 or later, or fall back to the 'cpu' backend.",
    );
  }
  return (await platform.has('WASM_HAS_RELAXED_SIMD_SUPPORT')) ? 'relaxed-simd' : 'simd';
}
