// The manifest of the second package, onnxruntime-kestrel.
import fs from 'node:fs';
import path from 'node:path';

import {ROOT} from './shell.mjs';

/** The folder in which the build puts that package together. */
export const ONNXRUNTIME = 'build/onnxruntime-kestrel';

/** Those of onnxruntime-web. Here they are all the same. */
const SUBPATHS = ['all', 'jspi', 'wasm', 'webgl', 'webgpu'];

export function onnxruntimeManifest() {
  const {version, license, engines, devDependencies} = JSON.parse(
    fs.readFileSync(path.join(ROOT, 'package.json'), 'utf8'),
  );
  const forBundlers = {types: './dist/index.d.mts', default: './dist/index.mjs'};
  const required = {types: './dist/index.d.cts', default: './dist/index.node.cjs'};
  const entry = {
    node: {import: {...forBundlers, default: './dist/index.node.mjs'}, require: required},
    module: forBundlers,
    require: required,
    default: forBundlers,
  };
  return {
    name: 'onnxruntime-kestrel',
    version,
    description: 'A small and fast replacement for onnxruntime-web and onnxruntime-node',
    keywords: ['onnx', 'onnxruntime', 'transformers', 'webassembly', 'inference'],
    license,
    type: 'commonjs',
    engines,
    main: required.default,
    module: forBundlers.default,
    types: required.types,
    typesVersions: {'*': Object.fromEntries(SUBPATHS.map((name) => [name, [required.types]]))},
    exports: {
      '.': entry,
      ...Object.fromEntries(SUBPATHS.map((name) => [`./${name}`, entry])),
      // Programs import the URLs of these for `wasmPaths`, which is not read.
      ...Object.fromEntries(
        ['', '.asyncify', '.jsep', '.jspi'].flatMap((kind) => [
          [`./ort-wasm-simd-threaded${kind}.wasm`, './dist/kestrel-simd.wasm'],
          [`./ort-wasm-simd-threaded${kind}.mjs`, './dist/kestrel-worker.js'],
        ]),
      ),
      './package.json': './package.json',
    },
    files: ['dist', 'THIRD_PARTY_NOTICES.md'],
    dependencies: {'onnxruntime-common': `^${devDependencies['onnxruntime-web']}`},
  };
}
