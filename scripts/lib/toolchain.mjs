// Finds the compiler and the other programs of the build, and installs those that are missing.
import {createHash} from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

import {CACHE, ROOT, ScriptError, TO_STDERR, capture, run, which} from './shell.mjs';

const EMSCRIPTEN = '4.0.9';
/** From 22 on, clang-tidy skips the system headers, which makes it several times as fast. */
const CLANG_TOOLS = '22';

/**
 * Returns a conda-forge prefix in the cache, and creates it if its program is not there.
 * @param {string} name
 * @param {string} program
 * @param {string[]} packages
 * @param {string} otherWay How to do without conda.
 */
function condaPrefix(name, program, packages, otherWay) {
  const prefix = path.join(CACHE, name);
  if (fs.existsSync(path.join(prefix, 'bin', program))) return prefix;
  const conda = which('micromamba') ?? which('mamba') ?? which('conda');
  if (!conda) {
    throw new ScriptError(
      `${program} is needed. Either ${otherWay}, or put micromamba, mamba or conda on PATH and ` +
        'this script installs it from conda-forge.',
    );
  }
  console.error(`Installing ${packages.join(' ')} into ${prefix}`);
  fs.rmSync(prefix, {recursive: true, force: true});
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  run(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, ...packages], {
    stdio: TO_STDERR,
  });
  return prefix;
}

/**
 * @typedef {object} Toolchain
 * @property {string} bin The folder of emcc.
 * @property {NodeJS.ProcessEnv} env The environment in which emcc, cmake and ninja run.
 * @property {string} node The newest Node at hand.
 */

/** @returns {Toolchain} */
function findToolchain() {
  const emcc = which('emcc');
  const version = emcc && capture(emcc, ['-dumpversion']);
  const isRecent = version && version.localeCompare(EMSCRIPTEN, 'en', {numeric: true}) >= 0;
  if (emcc && isRecent && which('cmake') && which('ninja')) {
    return {bin: path.dirname(emcc), env: process.env, node: process.execPath};
  }
  const otherWay = `activate emsdk ${EMSCRIPTEN} or later with cmake and ninja on PATH`;
  const packages = [`emscripten=${EMSCRIPTEN}`, 'nodejs=24', 'cmake', 'ninja'];
  const bin = path.join(condaPrefix(`emscripten-${EMSCRIPTEN}`, 'emcc', packages, otherWay), 'bin');
  // conda-forge's Emscripten pins a Binaryen that is too old for it.
  const binaryen = condaPrefix('binaryen-121', 'wasm-opt', ['binaryen=121'], otherWay);
  /** @type {NodeJS.ProcessEnv} */
  const env = {
    // The settings of an older emsdk would override those of the prefix.
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^EM(_|SDK)/.test(name))),
    PATH: `${bin}${path.delimiter}${process.env.PATH}`,
    EM_BINARYEN_ROOT: binaryen,
  };
  return {bin, env, node: path.join(bin, 'node')};
}

/** @type {Toolchain | undefined} */
let found;

export const toolchain = () => (found ??= findToolchain());

/**
 * Returns the path of clang-format or clang-tidy.
 * @param {string} name
 */
export function clangTool(name) {
  const onPath = which(`${name}-${CLANG_TOOLS}`);
  if (onPath) return onPath;
  const packages = [`clang-tools=${CLANG_TOOLS}`];
  const otherWay = `put ${name}-${CLANG_TOOLS} on PATH`;
  return path.join(
    condaPrefix(`clang-tools-${CLANG_TOOLS}`, name, packages, otherWay),
    'bin',
    name,
  );
}

/** Installs the npm packages, unless they already match the lock file. */
export function ensurePackages() {
  const lock = fs.readFileSync(path.join(ROOT, 'package-lock.json'));
  const hash = createHash('sha256').update(lock).digest('hex');
  const stamp = path.join(ROOT, 'node_modules', '.lock-hash');
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === hash) return;
  console.error('Installing the npm packages');
  // `npm pack --dry-run` and `npm install --global` pass their settings down to this install.
  const local = ['--include=dev', '--no-dry-run', '--no-global'];
  run('npm', ['install', '--no-save', '--ignore-scripts', '--no-audit', '--no-fund', ...local], {
    stdio: TO_STDERR,
  });
  fs.writeFileSync(stamp, hash);
}
