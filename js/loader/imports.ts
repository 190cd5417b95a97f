/** What the binary calls back, on the main thread alone. */
export interface Hooks {
  /** See kestrel_reader. */
  readFile?: (context: number, file: number, offset: number, length: number, to: number) => number;
}

/** All that a binary imports. scripts/lib/package.mjs fails the build if it asks for more. */
export function importsFor(memory: WebAssembly.Memory, hooks: Hooks = {}): WebAssembly.Imports {
  const read_file: Hooks['readFile'] = (...args) => hooks.readFile!(...args);
  return {env: {memory, emscripten_get_now: () => performance.now(), read_file}};
}
