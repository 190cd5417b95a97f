// Tells clang-tidy what em++ adds to a compile command.
import path from 'node:path';

import {configure} from './cmake.mjs';
import {ROOT, ScriptError, capture} from './shell.mjs';
import {toolchain} from './toolchain.mjs';

export function tidyArguments() {
  const {bin, env} = toolchain();
  /** @type {(program: string, ...args: string[]) => string} */
  const ask = (program, ...args) => {
    const answer = capture(program, args, env);
    if (!answer) throw new ScriptError(`${program} ${args.join(' ')} failed.`);
    return answer;
  };
  const directory = configure('relaxed-simd');
  const sysroot = path.join(ask(path.join(bin, 'em-config'), 'CACHE'), 'sysroot');
  const clang = path.join(ask(path.join(bin, 'em-config'), 'LLVM_ROOT'), 'clang');
  const flags = [
    '--target=wasm32-unknown-emscripten',
    `--sysroot=${sysroot}`,
    `-resource-dir=${ask(clang, '-print-resource-dir')}`,
    `-idirafter${sysroot}/include/compat`,
    '-D__EMSCRIPTEN_SHARED_MEMORY__',
    // For the example, which is a project of its own.
    `-I${path.join(ROOT, 'src')}`,
  ];
  return ['--quiet', '-p', directory, ...flags.map((flag) => `--extra-arg-before=${flag}`)];
}
