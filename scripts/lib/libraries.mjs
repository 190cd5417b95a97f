// Projects that hold the libraries that people use: as npm installs them, or with the override.
import {createHash} from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

import {ONNXRUNTIME} from './onnxruntime.mjs';
import {pack} from './package.mjs';
import {CACHE, ROOT, TO_STDERR, run} from './shell.mjs';

export const TRANSFORMERS = {'@huggingface/transformers': '4.3.2'};

export const LIBRARIES = {
  ...TRANSFORMERS,
  '@gutenye/ocr-node': '1.4.8',
  '@ricky0123/vad-web': '0.0.31',
  '@xenova/transformers': '2.17.2',
  'kokoro-js': '1.2.1',
};

/** The sharp that it asks for downloads a library in an install script. */
const OVERRIDES = {'@xenova/transformers': {sharp: '0.33.5'}};

/**
 * Installs afresh, unless the folder has just that already.
 * @param {string} directory
 * @param {object} manifest
 */
function install(directory, manifest, stamp = '') {
  const text = JSON.stringify({private: true, ...manifest}, null, 2);
  const stampFile = path.join(directory, 'node_modules/.installed');
  if (fs.existsSync(stampFile) && fs.readFileSync(stampFile, 'utf8') === text + stamp)
    return directory;
  console.error(`Installing into ${directory}`);
  for (const old of ['node_modules', 'package-lock.json']) {
    fs.rmSync(path.join(directory, old), {recursive: true, force: true});
  }
  fs.mkdirSync(directory, {recursive: true});
  fs.writeFileSync(path.join(directory, 'package.json'), text);
  // Without the settings that `npm run` passes down.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_config_(local_prefix|legacy)/.test(name)),
  );
  const options = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund'];
  run('npm', ['install', ...options], {cwd: directory, env, stdio: TO_STDERR});
  fs.writeFileSync(stampFile, text + stamp);
  return directory;
}

/** @param {string | Buffer} data */
const hashOf = (data) => createHash('sha256').update(data).digest('hex').slice(0, 12);

/**
 * It is large and never changes, so the cache keeps it.
 * @param {Record<string, string>} dependencies
 */
export function originalProject(dependencies = LIBRARIES) {
  const directory = path.join(CACHE, `libraries-${hashOf(JSON.stringify(dependencies))}`);
  return install(directory, {dependencies, overrides: OVERRIDES});
}

/** @param {string} tarball In the project's folder. */
export const overrideFor = (tarball) => ({
  dependencies: {'onnxruntime-node': `file:${tarball}`, 'onnxruntime-web': `file:${tarball}`},
  overrides: {'onnxruntime-node': '$onnxruntime-node', 'onnxruntime-web': '$onnxruntime-web'},
});

/**
 * Packs what has been built, and installs it as docs/onnxruntime.md says.
 * @param {string} directory
 * @param {Record<string, string>} dependencies
 */
export function overriddenProject(directory, dependencies = LIBRARIES) {
  fs.mkdirSync(directory, {recursive: true});
  const tarball = pack(ONNXRUNTIME, directory);
  const ours = overrideFor(path.basename(tarball));
  const manifest = {
    dependencies: {...dependencies, ...ours.dependencies},
    overrides: {...OVERRIDES, ...ours.overrides},
  };
  return install(directory, manifest, hashOf(fs.readFileSync(tarball)));
}

/** A project with Transformers.js on the override, and the programs of examples/transformers. */
export function transformersProject() {
  const directory = overriddenProject(path.join(ROOT, 'build/transformers'), TRANSFORMERS);
  fs.cpSync(path.join(ROOT, 'examples/transformers'), directory, {recursive: true});
  return directory;
}
