/** All that a binary imports. scripts/lib/package.mjs fails the build if it asks for more. */
export function importsFor(memory: WebAssembly.Memory): WebAssembly.Imports {
  return {env: {memory, emscripten_get_now: () => performance.now()}};
}
