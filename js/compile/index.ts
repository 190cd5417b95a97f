// compile(): for each kind of arguments, calls are traced until two in a row have done the same.
// Later ones replay the trace.
import type {Tensor, TensorContainer} from '@tensorflow/tfjs-core';

import {activeStore} from '../backend';
import type {Core} from '../core';
import {DEFERRED_FLAG, WINOGRAD_FLAG} from '../flags';
import {warn} from '../loader/warn';
import type {compile} from '../public';
import type {Store} from '../store';
import {Evidence} from './evidence';
import {remember} from './recent';
import {Replay} from './replay';
import {mapLeaves, Obstacle, signatureOf} from './structure';
import {MOST_UPLOADED_BYTES, Tracer} from './tracer';

const MOST_REPLAYS = 32;
/** Kinds of arguments that come only once must not drive the replays out. */
const MOST_SEEN = 256;
/** After this many new kinds in a row, the arguments count as ever changing. */
const MOST_NOVELTIES = 16;

class Compiled {
  private store: Store | undefined;
  private readonly replays = new Map<string, [Replay, Evidence]>();
  /** Null for a kind of arguments that cannot be replayed. */
  private readonly seen = new Map<string, Evidence | null>();
  private novelties = 0;
  private hasWarned = false;

  constructor(
    private readonly tf: Core,
    private fn: ((...args: unknown[]) => unknown) | undefined,
  ) {}

  call(args: unknown[]): unknown {
    if (this.fn === undefined) throw new Error('compile: the function has been disposed.');
    const {tf} = this;
    const store = activeStore(tf);
    if (store === undefined || store.watcher !== undefined || mustSeeEachOp(tf)) {
      return this.callAsItIs(args);
    }
    if (store !== this.store) this.forgetAll();
    this.store = store;

    let key: string;
    let inputs: Tensor[];
    try {
      ({key, inputs} = signatureOf(tf, [tf.env().getBool(WINOGRAD_FLAG), args]));
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      this.warn(error.message);
      return this.callAsItIs(args);
    }

    const isNew = !this.replays.has(key) && !this.seen.has(key);
    this.novelties = isNew ? this.novelties + 1 : 0;
    if (this.novelties > MOST_NOVELTIES) {
      this.warn(
        'its arguments keep changing. Pass numbers that change as a tensor, in few shapes.',
      );
      remember(this.seen, key, new Evidence(), MOST_SEEN);
      return this.callAsItIs(args);
    }

    const known = this.replays.get(key);
    if (known === undefined) {
      const evidence = isNew ? new Evidence() : this.seen.get(key);
      return evidence ? this.trace(store, key, evidence, args, inputs) : this.callAsItIs(args);
    }
    const [replay, evidence] = known;
    const {isOutdated} = replay;
    if (isOutdated || !evidence.covers(inputs)) {
      this.forget(key);
      return this.trace(store, key, isOutdated ? new Evidence() : evidence, args, inputs);
    }
    if (replay.closesOver(inputs)) return this.callAsItIs(args);
    remember(this.replays, key, known, Infinity);
    try {
      return replay.run(inputs);
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) throw error;
      // The function's own error names the op.
      return this.callAsItIs(args);
    }
  }

  dispose(): void {
    this.forgetAll();
    this.fn = undefined;
  }

  /** The results are clones, so that the caller owns them even if they are inputs or weights. */
  private callAsItIs(args: unknown[]): unknown {
    const {tf} = this;
    return tf.tidy(() => {
      const result = this.fn!(...args);
      if (typeof (result as Partial<PromiseLike<unknown>> | undefined)?.then === 'function') {
        throw new TypeError('compile: the function returned a promise, but must be synchronous.');
      }
      return mapLeaves(result, (leaf) =>
        leaf instanceof tf.Tensor ? tf.clone(leaf) : leaf,
      ) as TensorContainer;
    });
  }

  private trace(store: Store, key: string, evidence: Evidence, args: unknown[], inputs: Tensor[]) {
    const [result, outcome] = new Tracer(this.tf, store, inputs).trace(() => this.callAsItIs(args));
    const verdict = evidence.add(outcome, inputs);
    if (outcome instanceof Replay && verdict === true) {
      this.seen.delete(key);
      this.keep(key, outcome, evidence);
      return result;
    }
    if (outcome instanceof Replay) outcome.release();
    if (typeof verdict === 'string') this.warn(verdict);
    remember(this.seen, key, verdict === false ? evidence : null, MOST_SEEN);
    return result;
  }

  /** Those that were used longest ago make way. */
  private keep(key: string, replay: Replay, evidence: Evidence): void {
    const {replays} = this;
    replays.set(key, [replay, evidence]);
    let bytes = 0;
    [...replays].reverse().forEach(([other, [{traced}]], newer) => {
      bytes += traced.uploadedBytes;
      if (newer >= MOST_REPLAYS || bytes > MOST_UPLOADED_BYTES) this.forget(other);
    });
  }

  private forget(key: string): void {
    this.replays.get(key)![0].release();
    this.replays.delete(key);
  }

  private forgetAll(): void {
    for (const key of this.replays.keys()) this.forget(key);
    this.seen.clear();
    this.store = undefined;
  }

  private warn(obstacle: string): void {
    if (!this.hasWarned)
      warn(`a compiled function is called and not replayed, because ${obstacle}`);
    this.hasWarned = true;
  }
}

function mustSeeEachOp(tf: Core): boolean {
  const {gradientDepth, profiling} = tf.engine().state;
  return (
    gradientDepth > 0 || profiling || tf.env().getBool('DEBUG') || !tf.env().getBool(DEFERRED_FLAG)
  );
}

export function compileFor(tf: Core): typeof compile {
  return ((fn: (...args: unknown[]) => unknown) => {
    if (typeof fn !== 'function') throw new TypeError('compile: expected a function.');
    const compiled = new Compiled(tf, fn);
    return Object.assign((...args: unknown[]) => compiled.call(args), {
      dispose: () => compiled.dispose(),
    });
  }) as typeof compile;
}
