/** All that a binary imports. scripts/lib/package.mjs fails the build if it asks for more. */
export function importsFor(memory: WebAssembly.Memory): WebAssembly.Imports {
  return {
    env: {
      memory,
      emscripten_get_now: () => performance.now(),
      // XNNPACK's plain SIMD build guesses from this which micro-kernels suit the CPU.
      hardware_concurrency: () =>
        typeof navigator === 'object' ? navigator.hardwareConcurrency : 1,
    },
  };
}
