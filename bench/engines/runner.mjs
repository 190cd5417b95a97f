// The part of an engine that runs workloads, in its own process or page.
import {findWorkload} from '../workloads/index.mjs';

/** How many of an output's values are compared between engines. */
const SAMPLE_SIZE = 5000;

/**
 * A workload on some runtime. `run` reads every output back.
 * @typedef {object} Loaded
 * @property {(turn: number, isAwaited?: boolean) => Promise<ArrayLike<number>[]>} run
 * @property {() => unknown} dispose
 */

/** @typedef {import('../workloads/workload.mjs').Workload} Workload */

/**
 * @param {import('../workloads/workload.mjs').Host} host
 * @param {Workload} workload
 * @returns {Promise<Loaded>}
 */
export async function loadOnTfjs(host, workload) {
  const {tf} = host;
  const job = await workload.prepare?.(host);
  if (!job) throw new Error(`${workload.name} runs only in Chromium.`);
  return {
    dispose: job.dispose,
    async run(turn, isAwaited) {
      // As tf.tidy, which refuses the promise that a training step returns.
      tf.engine().startScope();
      const result = await job.run(turn);
      const outputs = tf.tensor_util.getTensorsInContainer(result);
      tf.engine().endScope(outputs);
      const values = isAwaited
        ? await Promise.all(outputs.map((output) => output.data()))
        : outputs.map((output) => output.dataSync());
      tf.dispose(outputs);
      return typeof result === 'number' ? [[result]] : values;
    },
  };
}

/** @param {ArrayLike<number>} values */
function sample(values) {
  // Odd, so that it does not stay on one channel.
  const step = Math.ceil(values.length / SAMPLE_SIZE) | 1;
  return Array.from({length: Math.ceil(values.length / step)}, (_, i) => values[i * step]);
}

/** @param {(workload: Workload, options: any) => Promise<Loaded>} loadWorkload */
export function createRunner(loadWorkload) {
  /** @type {Loaded} */
  let loaded;
  let turn = 0;
  /**
   * @param {number} ms
   * @param {boolean} isAwaited
   */
  async function time(ms, isAwaited) {
    const start = performance.now();
    const firstTurn = turn;
    do await loaded.run(turn++, isAwaited);
    while (performance.now() - start < ms);
    return (performance.now() - start) / (turn - firstTurn);
  }
  return {
    /**
     * @param {string} name
     * @param {unknown} [options]
     */
    async load(name, options) {
      await loaded?.dispose();
      loaded = await loadWorkload(findWorkload(name), options);
      turn = 0;
    },

    /** Some values of each output of the next call. */
    sample: async () => (await loaded.run(turn++)).map(sample),

    /**
     * Calls the workload at least once and for at least `ms`, and returns the mean time of a call.
     * @param {number} ms
     */
    time: (ms) => time(ms, false),

    /** As `time`, with `await data()` for `dataSync()`. */
    timeAwaited: (/** @type {number} */ ms) => time(ms, true),

    /** The longest gap between the ticks of a 1 ms timer, during one call with awaited reads. */
    async longestStall() {
      let [last, longest] = [performance.now(), 0];
      const tick = () => {
        longest = Math.max(longest, performance.now() - last);
        last = performance.now();
      };
      const timer = setInterval(tick, 1);
      await time(0, true);
      tick();
      clearInterval(timer);
      return longest;
    },
  };
}
