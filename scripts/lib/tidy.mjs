// Tells clang-tidy what em++ adds to a compile command.
import path from 'node:path';

import {configureProject} from './cmake.mjs';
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
  // clang-tidy cannot read the precompiled headers of another Clang.
  const directory = path.join(ROOT, 'build', 'lint');
  configureProject(ROOT, directory, {
    KESTREL_RELAXED_SIMD: true,
    CMAKE_DISABLE_PRECOMPILE_HEADERS: true,
  });
  const sysroot = path.join(ask(path.join(bin, 'em-config'), 'CACHE'), 'sysroot');
  const clang = path.join(ask(path.join(bin, 'em-config'), 'LLVM_ROOT'), 'clang');
  const flags = [
    '--target=wasm32-unknown-emscripten',
    `--sysroot=${sysroot}`,
    `-resource-dir=${ask(clang, '-print-resource-dir')}`,
    `-idirafter${sysroot}/include/compat`,
    '-D__EMSCRIPTEN_SHARED_MEMORY__',
  ];
  return ['--quiet', '-p', directory, ...flags.map((flag) => `--extra-arg-before=${flag}`)];
}
