// Runs all the Jasmine specs that ship inside tfjs-core, with deferred execution on and off.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {createRequire} from 'node:module';
import os from 'node:os';
import path from 'node:path';
import {test} from 'node:test';

import {build} from 'esbuild';
import Jasmine from 'jasmine';

const require = createRequire(import.meta.url);
const CORE = require.resolve('@tensorflow/tfjs-core');
/** How many specs of tfjs-core 4.22 are enabled under Node. */
const SPECS = 4225;

/** The specs import internal modules that Node cannot load, so they are bundled with those. */
async function loadSpecs(folder) {
  const resolveDir = path.dirname(CORE);
  const contents = `
    export * as tf from './index';
    export {setTestEnvs} from './jasmine_util';
    import './public/chained_ops/register_all_chained_ops';
    import './register_all_gradients';
    export const declareSpecs = () => require('./tests');`;
  // jasmine_util boots an old Jasmine of its own, only to set a timeout on it.
  const withoutOldJasmine = (file) => ({
    contents: fs
      .readFileSync(file.path, 'utf8')
      .replace(/^const jasmineRequire = .*\nconst jasmineCore = .*$/m, 'const jasmineCore = {};'),
  });
  const outfile = path.join(folder, 'specs.cjs');
  await build({
    stdin: {contents, resolveDir},
    outfile,
    bundle: true,
    platform: 'node',
    ignoreAnnotations: true,
    logLevel: 'error',
    plugins: [
      {name: 'jasmine', setup: (on) => on.onLoad({filter: /jasmine_util\.js$/}, withoutOldJasmine)},
    ],
  });
  return require(outfile);
}

test('the specs of tfjs-core pass', async (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'kestrel-specs-'));
  t.after(() => fs.rmSync(folder, {recursive: true}));
  const runner = new Jasmine();
  const {tf, setTestEnvs, declareSpecs} = await loadSpecs(folder);
  require.cache[CORE] = {id: CORE, filename: CORE, loaded: true, exports: tf};
  require('tfjs-backend-kestrel');
  const startFlags = {
    WASM_HAS_RELAXED_SIMD_SUPPORT: tf.env().getBool('WASM_HAS_RELAXED_SIMD_SUPPORT'),
  };
  assert.ok(await tf.setBackend('wasm'));
  tf.env().platform.fetch = () => Promise.reject(new Error('The specs must stay offline.'));

  setTestEnvs(
    [true, false].map((deferred) => ({
      name: deferred ? 'deferred' : 'eager',
      backendName: 'wasm',
      isDataSync: true,
      flags: {...startFlags, WASM_DEFERRED_EXECUTION: deferred},
    })),
  );
  globalThis.jasmine.DEFAULT_TIMEOUT_INTERVAL = 60_000;
  runner.configureEnv({random: false, forbidDuplicateNames: false});
  declareSpecs();

  const passed = [];
  const failures = [];
  const report = ({fullName, failedExpectations}) =>
    failures.push(...failedExpectations.map(({message}) => `${fullName}: ${message}`));
  runner.clearReporters();
  runner.addReporter({
    specDone: (spec) => (spec.status === 'passed' ? passed.push(spec.fullName) : report(spec)),
    suiteDone: report,
    jasmineDone: report,
  });
  const {log, warn} = console;
  console.log = console.warn = () => {};
  await runner.env.execute();
  Object.assign(console, {log, warn});

  assert.deepEqual(failures, []);
  // A spec that names neither mode runs once, and counts for both.
  for (const other of [' deferred {', ' eager {']) {
    const count = passed.filter((name) => !name.includes(other)).length;
    assert.ok(count >= SPECS, `only ${count} specs passed`);
  }
});
