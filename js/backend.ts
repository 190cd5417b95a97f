import type {BackendTimingInfo, DataId, DataType, TensorInfo} from '@tensorflow/tfjs-core';

import type {Core} from './core';
import {DEFERRED_FLAG, TILES_FLAG, WINOGRAD_FLAG} from './flags';
import {TILES_AUTO, TILES_NARROW, TILES_WIDE} from './generated/constants';
import type {Instance} from './loader/instance';
import {Bridge, type HeapUsage} from './native/bridge';
import {forget} from './native/context';
import {Operand, type Values} from './native/operand';
import type {BackendWasm as PublicBackend} from './public';
import {Reads} from './reads';
import {Store} from './store';

export interface Backend extends PublicBackend {
  /** @internal */
  readonly instance: Instance;
  /** @internal */
  readonly store: Store;
}

/** The store of the active backend, if that is this package's. It starts none. */
export function activeStore(tf: Core): Store | undefined {
  const {backendName, registry} = tf.engine();
  const store = (registry[backendName] as Partial<Backend> | undefined)?.store;
  return store instanceof Store ? store : undefined;
}

const TILES = new Map<unknown, number>([
  ['auto', TILES_AUTO],
  ['narrow', TILES_NARROW],
  ['wide', TILES_WIDE],
]);

/** For the start of a read. Tiles change no result, so other work keeps the latest choice. */
export function followTilesFlag(tf: Core, bridge: Bridge): void {
  const value = tf.env().get(TILES_FLAG);
  const tiles = TILES.get(value);
  if (tiles === undefined) {
    throw new Error(`${TILES_FLAG} must be 'auto', 'narrow' or 'wide', but is ${String(value)}.`);
  }
  bridge.exports.kestrel_tiles_use(tiles);
}

/** The class of the backend, derived from the KernelBackend of one copy of tfjs-core. */
export function defineBackend(tf: Core): new (instance: Instance) => Backend {
  tf.env().registerFlag(DEFERRED_FLAG, () => true);
  tf.env().registerFlag(WINOGRAD_FLAG, () => true);
  tf.env().registerFlag(TILES_FLAG, () => 'auto');

  return class BackendWasm extends tf.KernelBackend implements Backend {
    readonly store: Store;
    private reads: Reads | undefined;

    constructor(instance: Instance) {
      super();
      this.store = new Store(new Bridge(instance), (dataId) => {
        if (!tf.engine().state.tensorInfo.has(dataId)) throw new Error('a tensor is disposed.');
        tf.engine().moveData(this, dataId);
      });
    }

    get instance(): Instance {
      return this.store.bridge.instance;
    }

    override write(values: Values, shape: number[], dtype: DataType): DataId {
      return this.store.write(values, shape, dtype);
    }

    makeOutput(shape: number[], dtype: DataType, offset?: null, values?: Values): TensorInfo {
      if (offset != null) throw new Error('makeOutput: give the values, not a memory offset.');
      values ??= tf.util.makeZerosTypedArray(tf.util.sizeFromShape(shape), dtype as 'float32');
      return {dataId: this.write(values, shape, dtype), shape, dtype};
    }

    // The other backend has already let go of the values, so this must not fail. They are uploaded
    // by the first op that needs them. The program may still hold the cpu backend's array.
    override move(dataId: DataId, values: Values, shape: number[], dtype: DataType, refs: number) {
      this.store.add(Operand.of(values.slice(), shape, dtype), dataId, refs);
    }

    override readSync(dataId: DataId, start?: number, end?: number): Values {
      this.store.watcher?.read(dataId);
      followTilesFlag(tf, this.store.bridge);
      return this.store.bridge.copy(this.store.get(dataId), start, end);
    }

    override read(dataId: DataId): Promise<Values> {
      return new Promise((deliver, reject) => {
        const {store} = this;
        store.watcher?.read(dataId);
        followTilesFlag(tf, store.bridge);
        const resolve = (computed: Operand) => deliver(store.bridge.copy(computed));
        (this.reads ??= new Reads(store.bridge)).add({operand: store.get(dataId), resolve, reject});
      });
    }

    override disposeData(dataId: DataId, force = false): boolean {
      return this.store.release(dataId, force);
    }

    override incRef(dataId: DataId): void {
      this.store.watcher?.assign();
      this.store.get(dataId).refCount++;
    }

    override refCount(dataId: DataId): number {
      return this.store.find(dataId)?.refCount ?? 0;
    }

    override numDataIds(): number {
      return this.store.size;
    }

    override time(f: () => void): Promise<BackendTimingInfo> {
      const {bridge} = this.store;
      bridge.check(bridge.exports.kestrel_compute_all());
      const start = tf.util.now();
      f();
      bridge.check(bridge.exports.kestrel_compute_all());
      return Promise.resolve({kernelMs: tf.util.now() - start});
    }

    override memory(): {unreliable: boolean} & HeapUsage {
      return {unreliable: false, ...this.store.bridge.heapUsage()};
    }

    override floatPrecision(): 32 {
      return 32;
    }

    override dispose(): void {
      this.reads?.finish();
      this.reads = undefined;
      forget(this.store.bridge);
      this.instance.stop();
      this.store.close();
    }
  };
}
