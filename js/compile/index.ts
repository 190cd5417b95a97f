// compile(): for each kind of arguments, the first call runs the function, the second traces it,
// and later ones replay the trace.
import type {Tensor, TensorContainer} from '@tensorflow/tfjs-core';

import {activeStore} from '../backend';
import type {Core} from '../core';
import {DEFERRED_FLAG, WINOGRAD_FLAG} from '../flags';
import {warn} from '../loader/warn';
import type {compile} from '../public';
import type {Store} from '../store';
import {remember} from './recent';
import {Replay} from './replay';
import {mapLeaves, Obstacle, signatureOf} from './structure';
import {Tracer} from './tracer';
import {fingerprintOf} from './uploads';

const MOST_PLANS = 32;
/** Kinds of arguments that come only once must not drive the plans out. */
const MOST_SEEN = 256;

class Compiled {
  private store: Store | undefined;
  private readonly replays = new Map<string, Replay>();
  /** The uploads of a first call, or null if the second could not be compiled. */
  private readonly seen = new Map<string, Set<string> | null>();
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

    const replay = this.replays.get(key);
    if (replay?.isOutdated) {
      replay.release();
      this.replays.delete(key);
    } else if (replay !== undefined) {
      remember(this.replays, key, replay, MOST_PLANS);
      try {
        return replay.run(inputs);
      } catch (error) {
        if (error instanceof WebAssembly.RuntimeError) throw error;
        // The function's own error names the op.
        return this.callAsItIs(args);
      }
    }
    const uploads = this.seen.get(key);
    if (uploads === undefined) return this.callFirst(store, key, args);
    if (uploads === null) return this.callAsItIs(args);

    const tracer = new Tracer(tf, store, uploads);
    const [result, outcome] = tracer.trace((standIns) => this.callAsItIs(standIns), args, inputs);
    if (outcome instanceof Replay) {
      this.seen.delete(key);
      remember(this.replays, key, outcome, MOST_PLANS)?.release();
    } else {
      remember(this.seen, key, null, MOST_SEEN);
      this.warn(outcome);
    }
    return result;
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

  /** It may build layers or fill caches, which a trace would take for a part of every call. */
  private callFirst(store: Store, key: string, args: unknown[]): unknown {
    const uploads = new Set<string>();
    store.watcher = {upload: (...upload) => uploads.add(fingerprintOf(...upload))};
    try {
      const result = this.callAsItIs(args);
      remember(this.seen, key, uploads, MOST_SEEN);
      return result;
    } finally {
      store.watcher = undefined;
    }
  }

  private forgetAll(): void {
    for (const replay of this.replays.values()) replay.release();
    this.replays.clear();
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
