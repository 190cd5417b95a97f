/** INITIAL_MEMORY in cmake/binary.cmake, in pages of 64 KiB. */
const INITIAL_PAGES = 32;

/**
 * One page short of 4 GiB, so that no address of an end wraps to zero. A shared memory reserves
 * its maximum at once, which phones may refuse: they get 2 GiB, 1 GiB, 512 MiB or 256 MiB.
 */
const MAXIMUM_PAGES = [65535, 32768, 16384, 8192, 4096];

/** The largest memory that the engine grants. Sharing it needs isolation; making it does not. */
export function createMemory(): WebAssembly.Memory {
  let refusal: unknown;
  for (const maximum of MAXIMUM_PAGES) {
    try {
      return new WebAssembly.Memory({initial: INITIAL_PAGES, maximum, shared: true});
    } catch (error) {
      refusal = error;
    }
  }
  throw new Error(`The wasm backend could not reserve 256 MiB of memory: ${String(refusal)}`);
}
