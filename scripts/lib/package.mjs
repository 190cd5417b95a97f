// Builds the npm package, from a fresh clone if need be.
import {execFileSync} from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

import {BINARIES, buildTargets} from './cmake.mjs';
import {ROOT, ScriptError, run} from './shell.mjs';
import {ensurePackages} from './toolchain.mjs';

/** By js/loader/imports.ts. */
const SUPPLIED = ['memory', 'emscripten_get_now', 'read_file'];

/** Makes js/ complete: its dependencies, and the part that is generated from src/kestrel.h. */
export function prepareShim() {
  ensurePackages();
  run(process.execPath, ['scripts/generate-abi.mjs']);
}

/**
 * Fails if a binary asks for anything that js/loader does not give it.
 * @param {string} directory
 */
function checkImports(directory) {
  // The linker writes a stub into the unused JavaScript for each import.
  const glue = fs.readFileSync(path.join(directory, 'kestrel.js'), 'utf8');
  const imports = /wasmImports = \{([^}]*)\}/.exec(glue)?.[1] ?? '';
  const names = [...imports.matchAll(/@export \*\/ (\w+)/g)]
    .map((match) => match[1])
    .filter((name) => !SUPPLIED.includes(name));
  if (names.length > 0) {
    throw new ScriptError(
      `${path.relative(ROOT, directory)}/kestrel.wasm imports ${names.join(', ')}, which the ` +
        `loader does not supply. Avoid the library call, or define it in src/standalone/runtime.c.`,
    );
  }
}

/**
 * Returns a line for each binary, with the size of the download.
 * @param {readonly import('./cmake.mjs').Binary[]} binaries
 */
export async function buildPackage(binaries = BINARIES) {
  prepareShim();
  // Not imported above, since it needs the packages that were installed just now.
  const {checkSize, emitBinary, emitShim} = await import('./bundle.mjs');
  for (const binary of binaries) {
    checkImports(buildTargets(binary, ['kestrel_wasm']));
    emitBinary(binary);
  }
  await emitShim();
  return binaries.map(checkSize);
}

/**
 * Packs what has been built, and returns the path of the tarball.
 * @param {string} folder The package's, from the project's root.
 * @param {string} destination
 */
export function pack(folder, destination) {
  const printed = execFileSync(
    'npm',
    ['pack', '--ignore-scripts', '--silent', '--pack-destination', destination],
    {cwd: path.join(ROOT, folder), encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore']},
  );
  return path.join(destination, printed.trim());
}
