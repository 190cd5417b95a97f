// Scratch projects outside the checkout, which get the package from its packed tarball.
import assert from 'node:assert/strict';
import {execFile, execFileSync} from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

import {nodeFor} from '../../../scripts/lib/nodes.mjs';
import {ONNXRUNTIME} from '../../../scripts/lib/onnxruntime.mjs';
import {pack} from '../../../scripts/lib/package.mjs';
import {ROOT} from '../../../scripts/lib/shell.mjs';

export const NAME = 'tfjs-backend-kestrel';
export const OLD_NAME = '@tensorflow/tfjs-backend-wasm';
export const PHOTO = path.join(ROOT, 'node_modules/@vladmandic/face-api/demo/sample1.jpg');

const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'kestrel-')));
process.on('exit', () => fs.rmSync(scratch, {recursive: true, force: true}));

const packed = {};

/** Each packs what the test script has just built. */
export const tarball = () => (packed.backend ??= pack('.', scratch));
export const onnxruntimeTarball = () => (packed.onnxruntime ??= pack(ONNXRUNTIME, scratch));

export function writeFiles(directory, files) {
  for (const [file, contents] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(directory, file)), {recursive: true});
    fs.writeFileSync(path.join(directory, file), contents);
  }
}

/** A project that holds only the fixtures and a package.json. */
export function emptyProject(manifest = {}) {
  const directory = fs.mkdtempSync(path.join(scratch, 'project-'));
  fs.cpSync(new URL('../fixtures', import.meta.url), directory, {recursive: true});
  writeFiles(directory, {'package.json': JSON.stringify({private: true, ...manifest})});
  return directory;
}

/**
 * A project with the tarball unpacked under `name`, and links to the checkout's other packages.
 * Those in `copy` are copied, so that they find their own dependencies in this project. The second
 * package is unpacked under each name of `onnxruntime`.
 */
export function createProject({name = NAME, copy = [], onnxruntime = []} = {}) {
  const directory = emptyProject();
  const from = path.join(ROOT, 'node_modules');
  const to = path.join(directory, 'node_modules');
  const packages = fs
    .readdirSync(from)
    .filter((entry) => !entry.startsWith('.'))
    .flatMap((entry) =>
      entry.startsWith('@')
        ? fs.readdirSync(path.join(from, entry)).map((inner) => `${entry}/${inner}`)
        : entry,
    );
  for (const entry of packages.filter((other) => other !== name && !onnxruntime.includes(other))) {
    fs.mkdirSync(path.dirname(path.join(to, entry)), {recursive: true});
    if (copy.includes(entry)) {
      fs.cpSync(path.join(from, entry), path.join(to, entry), {recursive: true});
    } else {
      fs.symlinkSync(path.join(from, entry), path.join(to, entry));
    }
  }
  for (const folder of [name, ...onnxruntime]) {
    const file = folder === name ? tarball() : onnxruntimeTarball();
    fs.mkdirSync(path.join(to, folder), {recursive: true});
    execFileSync('tar', ['-xf', file, '-C', path.join(to, folder), '--strip-components=1']);
  }
  return directory;
}

/** Runs a program, which must succeed and end by itself. */
export function execute(program, args, options) {
  return new Promise((resolve, reject) => {
    execFile(program, args, {timeout: 120_000, ...options}, (error, stdout, stderr) => {
      if (error)
        reject(new Error(`${program} ${args.join(' ')}\n${stdout}${stderr}`, {cause: error}));
      else resolve({stdout, stderr});
    });
  });
}

/** Runs a script in a project under the Node that picks `binary`. Its last line is JSON. */
export async function runNode(directory, args, binary = 'relaxed-simd') {
  const {node, env} = nodeFor(binary);
  const {stdout, stderr} = await execute(node, args, {cwd: directory, env});
  return {result: JSON.parse(stdout.trim().split('\n').at(-1)), stderr};
}

/** Checks what fixtures/convolve.mjs reported. */
export function assertConvolved(result, {threads = 2, binary = 'relaxed-simd'} = {}) {
  assert.deepEqual(result, {started: true, wrong: 0, threads, binary});
}
