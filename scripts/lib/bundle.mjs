// Writes dist/: the binaries, and the shim in each of its forms. docs/loading.md lists the files.
import {createHash} from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import {gzipSync} from 'node:zlib';

import * as esbuild from 'esbuild';

import {ONNXRUNTIME, onnxruntimeManifest} from './onnxruntime.mjs';
import {ROOT, ScriptError} from './shell.mjs';

/** What a browser may download, gzipped: the shim and one binary. */
const MAX_DOWNLOAD_BYTES = 550_000;

/** What each loader may add to that. */
const MAX_LOADER_BYTES = 10_000;
const LOADERS = ['onnx', 'tflite'];

const CORE = '@tensorflow/tfjs-core';
const EMBEDDED = ['./kestrel-simd.mjs', './kestrel-relaxed-simd.mjs'];

/** Importing and requiring must give one engine, so there is one implementation under Node. */
const NODE_WRAPPER =
  "export * from './index.node.cjs';\nexport {default} from './index.node.cjs';\n";

/** @param {string} file */
const read = (file) => fs.readFileSync(path.join(ROOT, file));

/**
 * Writes a file, and leaves it alone if it is up to date.
 * @param {string} name
 * @param {string | Uint8Array} contents
 */
function emit(name, contents, folder = 'dist') {
  const file = path.join(ROOT, folder, name);
  if (fs.existsSync(file) && fs.readFileSync(file).equals(Buffer.from(contents))) return;
  fs.mkdirSync(path.dirname(file), {recursive: true});
  fs.writeFileSync(file, contents);
}

/** Names the ABI, so that a shim never runs on the binary of another release. */
const abiId = () =>
  createHash('sha256')
    .update(read('src/kestrel.h'))
    .update(read('src/standalone/caches.cc'))
    .update(read('src/standalone/worker.cc'))
    .digest('hex')
    .slice(0, 16);

/**
 * Copies a binary to dist/ with the ABI's name in a custom section, as a file and as a module.
 * @param {import('./cmake.mjs').Binary} binary
 */
export function emitBinary(binary) {
  const name = Buffer.from(`kestrel ${binary} ${abiId()}`);
  const section = Buffer.from([0, name.length + 1, name.length, ...name]);
  const bytes = Buffer.concat([read(`build/${binary}/kestrel.wasm`), section]);
  // Compressed first: base64 of a plain binary would cost a third more on the wire.
  const text = gzipSync(bytes, {level: 9}).toString('base64');
  for (const folder of ['dist', `${ONNXRUNTIME}/dist`]) {
    emit(`kestrel-${binary}.wasm`, bytes, folder);
    emit(`kestrel-${binary}.mjs`, `export default '${text}';\n`, folder);
  }
}

/**
 * @param {string} entry
 * @param {esbuild.BuildOptions} options
 */
async function compile(entry, options) {
  try {
    const {outputFiles} = await esbuild.build({
      absWorkingDir: ROOT,
      entryPoints: [entry],
      bundle: true,
      target: 'es2020',
      legalComments: 'none',
      ...options,
      write: false,
    });
    return outputFiles[0].text;
  } catch (cause) {
    throw new ScriptError(`${entry} could not be bundled.`, {cause});
  }
}

/**
 * Resolves tfjs-core to the `tf` that an earlier script tag defined.
 * @type {esbuild.Plugin}
 */
const globalCore = {
  name: 'global-core',
  setup(build) {
    build.onResolve({filter: /^@tensorflow\/tfjs-core$/}, () => ({
      path: 'tf',
      namespace: 'global',
    }));
    build.onLoad({filter: /./, namespace: 'global'}, () => ({
      contents: `module.exports = globalThis.tf;
        if (!module.exports) throw new Error('Load TensorFlow.js before tf-backend-wasm.js.');`,
    }));
  },
};

/**
 * Resolves the package's own name to the file beside the bundle, which holds under an alias too.
 * @param {string} file
 * @returns {esbuild.Plugin}
 */
const backendAt = (file) => ({
  name: 'backend',
  setup: (build) =>
    build.onResolve({filter: /^tfjs-backend-kestrel$/}, () => ({path: file, external: true})),
});

/**
 * @param {string} name
 * @param {esbuild.BuildOptions} shared
 */
async function emitLoader(name, shared) {
  const folder = `js/formats/${name}`;
  const [forBundlers, forNode, forScriptTags] = await Promise.all([
    compile(`${folder}/index.ts`, {...shared, format: 'esm', plugins: [backendAt('./index.mjs')]}),
    compile(`${folder}/index.node.ts`, {
      ...shared,
      format: 'cjs',
      platform: 'node',
      mainFields: ['module', 'main'],
      plugins: [backendAt('./index.node.cjs')],
    }),
    compile(`${folder}/index.script.ts`, {
      ...shared,
      external: [],
      plugins: [globalCore],
      minify: true,
    }),
  ]);
  const bytes = gzipSync(forBundlers, {level: 9}).length;
  if (bytes > MAX_LOADER_BYTES)
    throw new ScriptError(
      `The ${name} loader has ${bytes} bytes gzipped, above ${MAX_LOADER_BYTES}.`,
    );
  emit(`${name}.mjs`, forBundlers);
  emit(`${name}.node.cjs`, forNode);
  emit(`${name}.node.mjs`, `export * from './${name}.node.cjs';\n`);
  emit(`kestrel-${name}.min.js`, forScriptTags);
  const own = read(`${folder}/public.d.ts`)
    .toString()
    .replace(/^import .*\n/, '');
  for (const kind of ['cts', 'mts'])
    emit(`${name}.d.${kind}`, read('js/formats/public.d.ts') + own);
}

/**
 * Writes all of the second package but its binaries.
 * @param {esbuild.BuildOptions} shared
 * @param {string} worker
 */
async function emitOnnxruntime(shared, worker) {
  const options = {...shared, external: ['onnxruntime-common', ...EMBEDDED]};
  const types = read('js/onnxruntime/public.d.ts');
  const files = {
    'package.json': `${JSON.stringify(onnxruntimeManifest(), null, 2)}\n`,
    'README.md': read('docs/onnxruntime.md'),
    LICENSE: read('LICENSE'),
    'THIRD_PARTY_NOTICES.md': read('THIRD_PARTY_NOTICES.md'),
    'dist/index.mjs': await compile('js/onnxruntime/index.ts', {...options, format: 'esm'}),
    'dist/index.node.cjs': await compile('js/onnxruntime/index.node.ts', {
      ...options,
      format: 'cjs',
      platform: 'node',
    }),
    'dist/index.node.mjs': NODE_WRAPPER,
    'dist/index.d.cts': types,
    'dist/index.d.mts': `${types}\nexport * as default from './index.cjs';\n`,
    'dist/kestrel-worker.js': worker,
  };
  for (const [name, contents] of Object.entries(files)) emit(name, contents, ONNXRUNTIME);
}

export async function emitShim() {
  const {name, version} = JSON.parse(read('package.json').toString());
  const worker = await compile('js/loader/worker.ts', {minify: true});
  /** @type {esbuild.BuildOptions} */
  const shared = {
    banner: {js: `/*! ${name} ${version} | Apache-2.0 | See THIRD_PARTY_NOTICES.md */`},
    define: {
      BUILD_VERSION: JSON.stringify(version),
      BUILD_ABI: JSON.stringify(abiId()),
      BUILD_WORKER_SOURCE: JSON.stringify(worker),
    },
    external: [CORE, ...EMBEDDED],
  };
  const script = {...shared, external: EMBEDDED, plugins: [globalCore]};
  const [forBundlers, inline, forNode, forScriptTags, minified] = await Promise.all([
    compile('js/index.ts', {...shared, format: 'esm'}),
    compile('js/index.inline.ts', {...shared, format: 'esm'}),
    compile('js/index.node.ts', {...shared, format: 'cjs', platform: 'node'}),
    compile('js/index.script.ts', script),
    compile('js/index.script.ts', {...script, minify: true}),
  ]);
  emit('index.mjs', forBundlers);
  emit('inline.mjs', inline);
  emit('index.node.cjs', forNode);
  emit('index.node.mjs', NODE_WRAPPER);
  emit('index.d.cts', read('js/public.d.ts'));
  emit('index.d.mts', read('js/public.d.ts'));
  emit('tf-backend-wasm.js', forScriptTags);
  emit('tf-backend-wasm.min.js', minified);
  emit('kestrel-worker.js', worker);
  await Promise.all(LOADERS.map((loader) => emitLoader(loader, shared)));
  await emitOnnxruntime(shared, worker);
}

/**
 * Says what a browser downloads, and fails if that is too much.
 * @param {import('./cmake.mjs').Binary} binary
 */
export function checkSize(binary) {
  const shim = gzipSync(read('dist/tf-backend-wasm.min.js'), {level: 9}).length;
  const wasm = gzipSync(read(`dist/kestrel-${binary}.wasm`), {level: 9}).length;
  /** @param {number} bytes */
  const kb = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;
  const line =
    `Download with ${binary}, gzipped: ${kb(shim + wasm)} of at most ${kb(MAX_DOWNLOAD_BYTES)} ` +
    `(shim ${kb(shim)}, binary ${kb(wasm)})`;
  // A build with function names is for a profiler, and does not ship.
  const ships = !process.env.KESTREL_FUNCTION_NAMES;
  if (ships && shim + wasm > MAX_DOWNLOAD_BYTES) throw new ScriptError(line);
  return line;
}
