// Engines under Node. The two wasm backends claim one name, so each engine is a process.
import {fork} from 'node:child_process';

import {nodeFor} from '../../scripts/lib/nodes.mjs';
import {ScriptError} from '../../scripts/lib/shell.mjs';

/** @typedef {import('../race.mjs').Engine} Engine */
/** @typedef {import('../../scripts/lib/cmake.mjs').Binary} Binary */

/**
 * @typedef {object} NodeEngine
 * @property {string} label
 * @property {import('./node-child.mjs').Setup} setup
 */

/** @type {NodeEngine} */
export const OLD = {label: 'old backend', setup: {backend: 'old'}};

/** @type {NodeEngine} */
export const CPU = {label: 'cpu backend', setup: {backend: 'cpu'}};

/**
 * @param {Binary} binary
 * @returns {NodeEngine}
 */
export const kestrel = (binary, threads = 1, label = 'kestrel', compiles = false) => ({
  label,
  setup: {backend: 'kestrel', binary, threads, compiles},
});

/**
 * A process, by default with TF.js loaded and no backend yet, under the Node that picks `binary`.
 * @param {string} label
 * @param {Binary} binary
 * @returns {Engine}
 */
export function spawnEngine(label, binary, script = new URL('./node-child.mjs', import.meta.url)) {
  const {node: execPath, env} = nodeFor(binary);
  // Whether glibc returns a result's pages to the system is luck, and costs more than most kernels.
  const steadyHeap = {MALLOC_MMAP_THRESHOLD_: `${2 ** 25}`, MALLOC_TRIM_THRESHOLD_: `${2 ** 30}`};
  const child = fork(script, {execPath, env: {...env, ...steadyHeap}, serialization: 'advanced'});
  return {
    label,
    close: () => child.kill(),
    call: (...message) =>
      new Promise((resolve, reject) => {
        const onExit = () => reject(new ScriptError(`${label}: the process ended.`));
        child.once('exit', onExit).send(message);
        child.once('message', (/** @type {{result: unknown, error?: string}} */ reply) => {
          child.off('exit', onExit);
          if (reply.error === undefined) resolve(reply.result);
          else reject(new ScriptError(`${label}: ${reply.error}`));
        });
      }),
  };
}

/**
 * Starts engines for the length of `use`.
 * @template T
 * @param {NodeEngine[]} descriptions
 * @param {Binary} binary
 * @param {(engines: Engine[]) => Promise<T>} use
 */
export async function withNodeEngines(descriptions, binary, use) {
  const engines = descriptions.map(({label}) => spawnEngine(label, binary));
  try {
    await Promise.all(engines.map((engine, i) => engine.call('start', descriptions[i].setup)));
    return await use(engines);
  } finally {
    engines.forEach((engine) => engine.close());
  }
}
