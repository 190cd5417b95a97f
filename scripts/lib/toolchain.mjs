// Finds the compiler and the other programs of the build, and installs those that are missing.
import {createHash} from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

import {CACHE, ROOT, ScriptError, TO_STDERR, capture, run, which} from './shell.mjs';

/** The one version that is known to work. From 5.0.3 on, a shared memory gets no pthread stubs. */
const EMSCRIPTEN = '4.0.9';
/** As in CMakeLists.txt. */
const OLDEST_CMAKE = '3.24';
const EMSDK = {
  repository: 'https://github.com/emscripten-core/emsdk.git',
  commit: '5eb0bde7585670252e8ba05e9d361627bffd08b5',
  tools: [EMSCRIPTEN, 'cmake-4.2.0-rc3-64bit', 'ninja-1.13.2-64bit'],
};
/** From 22 on, clang-tidy skips the system headers, which makes it several times as fast. */
const CLANG_TOOLS = '22';

/**
 * Returns a conda-forge prefix in the cache, and creates it if its program is not there. Returns
 * undefined if that would take conda, and there is none.
 * @param {string} name
 * @param {string} program
 * @param {string[]} packages
 */
function condaPrefix(name, program, packages) {
  const prefix = path.join(CACHE, name);
  if (fs.existsSync(path.join(prefix, 'bin', program))) return prefix;
  const conda = which('micromamba') ?? which('mamba') ?? which('conda');
  if (!conda) return undefined;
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

/** The settings of another emsdk would override those of the toolchain in the cache. */
const neutralEnvironment = () =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^EM(_|SDK)/.test(name)));

/** @returns {Toolchain | undefined} */
function fromPath() {
  const emcc = which('emcc');
  if (!emcc || capture(emcc, ['-dumpversion']) !== EMSCRIPTEN || !which('ninja')) return undefined;
  const cmake = /\d[\d.]*/.exec(capture('cmake', ['--version']) ?? '')?.[0] ?? '0';
  if (cmake.localeCompare(OLDEST_CMAKE, 'en', {numeric: true}) < 0) return undefined;
  return {bin: path.dirname(emcc), env: process.env, node: process.execPath};
}

/** @returns {Toolchain | undefined} */
function fromConda() {
  const packages = [`emscripten=${EMSCRIPTEN}`, 'nodejs=24', `cmake>=${OLDEST_CMAKE}`, 'ninja'];
  const prefix = condaPrefix(`emscripten-${EMSCRIPTEN}`, 'emcc', packages);
  // conda-forge's Emscripten pins a Binaryen that is too old for it.
  const binaryen = prefix && condaPrefix('binaryen-121', 'wasm-opt', ['binaryen=121']);
  if (!prefix || !binaryen) return undefined;
  const bin = path.join(prefix, 'bin');
  const PATH = `${bin}${path.delimiter}${process.env.PATH}`;
  const env = {...neutralEnvironment(), PATH, EM_BINARYEN_ROOT: binaryen};
  return {bin, env, node: path.join(bin, 'node')};
}

/** @returns {Toolchain} */
function fromEmsdk() {
  const directory = path.join(CACHE, `emsdk-${EMSCRIPTEN}`);
  const stamp = path.join(directory, 'installed');
  const options = {cwd: directory, env: neutralEnvironment(), stdio: TO_STDERR};
  if (!fs.existsSync(stamp)) {
    console.error(`Installing ${EMSDK.tools.join(' ')} with emsdk into ${directory}`);
    fs.rmSync(directory, {recursive: true, force: true});
    fs.mkdirSync(directory, {recursive: true});
    run('git', ['init', '--quiet'], options);
    run('git', ['fetch', '--quiet', '--depth=1', EMSDK.repository, EMSDK.commit], options);
    run('git', ['checkout', '--quiet', 'FETCH_HEAD'], options);
    run('./emsdk', ['install', ...EMSDK.tools], options);
    run('./emsdk', ['activate', ...EMSDK.tools], options);
    fs.writeFileSync(stamp, '');
  }
  const script = 'source "$0/emsdk_env.sh" >&2 && "$1" -p "JSON.stringify(process.env)"';
  const printed = capture('bash', ['-c', script, directory, process.execPath], options.env);
  if (!printed) throw new ScriptError(`emsdk_env.sh failed. Delete ${directory} and try again.`);
  const env = JSON.parse(printed);
  return {bin: path.join(directory, 'upstream/emscripten'), env, node: env.EMSDK_NODE};
}

function findToolchain() {
  if (process.platform === 'win32') throw new ScriptError('On Windows, run the scripts in WSL.');
  return fromPath() ?? fromConda() ?? fromEmsdk();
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
  const prefix = condaPrefix(`clang-tools-${CLANG_TOOLS}`, name, [`clang-tools=${CLANG_TOOLS}`]);
  if (prefix) return path.join(prefix, 'bin', name);
  throw new ScriptError(
    `${name} is needed. Put ${name}-${CLANG_TOOLS} on PATH, or else micromamba, mamba or conda, ` +
      'and this script installs it from conda-forge.',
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
