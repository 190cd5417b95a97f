// Configures and runs the CMake builds under build/.
import fs from 'node:fs';
import path from 'node:path';

import {ROOT, ScriptError, TO_STDERR, run} from './shell.mjs';
import {ensureSources} from './sources.mjs';
import {toolchain} from './toolchain.mjs';

export const BINARIES = /** @type {const} */ (['simd', 'relaxed-simd']);

/** @typedef {(typeof BINARIES)[number]} Binary */
/** @typedef {Binary | 'sanitize'} Variant */

/**
 * The binaries that a --binary option selects: both, if it is absent.
 * @param {string | undefined} option
 */
export function parseBinaries(option) {
  const binaries = BINARIES.filter((binary) => binary === (option ?? binary));
  if (binaries.length === 0) {
    throw new ScriptError(`There is no binary '${option}'. Choose ${BINARIES.join(' or ')}.`);
  }
  return binaries;
}

/**
 * Configures a build folder, unless it was last configured with the same arguments.
 * @param {string} source
 * @param {string} directory
 * @param {Record<string, boolean>} options
 */
export function configureProject(source, directory, options) {
  const {bin, env} = toolchain();
  const args = [
    ...['cmake', '-S', source, '-B', directory, '-G', 'Ninja', '--log-level=WARNING'],
    ...Object.entries(options).map(([name, on]) => `-D${name}=${on ? 'ON' : 'OFF'}`),
    ...ensureSources(),
  ];
  const stamp = path.join(directory, 'configured-with');
  const command = [bin, ...args].join('\n');
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === command) return;
  run(path.join(bin, 'emcmake'), args, {env, stdio: TO_STDERR});
  fs.writeFileSync(stamp, command);
}

/**
 * Configures build/<variant> and returns that folder.
 * @param {Variant} variant
 */
function configure(variant) {
  const directory = path.join(ROOT, 'build', variant);
  configureProject(ROOT, directory, {
    KESTREL_RELAXED_SIMD: variant === 'relaxed-simd',
    KESTREL_SANITIZE: variant === 'sanitize',
    KESTREL_FUNCTION_NAMES: Boolean(process.env.KESTREL_FUNCTION_NAMES),
  });
  return directory;
}

/**
 * Builds targets in a configured folder.
 * @param {string} directory
 * @param {string[]} targets
 */
function ninja(directory, targets) {
  const progress = process.stderr.isTTY ? [] : ['--quiet'];
  run('ninja', [...progress, ...targets], {cwd: directory, env: toolchain().env, stdio: TO_STDERR});
}

/**
 * Builds targets of one variant and returns its build folder.
 * @param {Variant} variant
 * @param {string[]} targets
 */
export function buildTargets(variant, targets) {
  const directory = configure(variant);
  ninja(directory, targets);
  return directory;
}

/**
 * Builds one of the C++ programs and runs it under Node.
 * @param {Variant} variant
 * @param {string} target
 * @param {string[]} args
 */
export function runProgram(variant, target, args) {
  run(toolchain().node, [path.join(buildTargets(variant, [target]), `${target}.js`), ...args]);
}
