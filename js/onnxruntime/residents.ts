// Outputs that stay in the heap until they are read, so that a decoder's cache is never copied.
// Nobody disposes of them, and the garbage collector cannot see their size. So only the latest stay,
// and the others move into arrays of their own, which it can.
import type {Tensor as CommonTensor} from 'onnxruntime-common';

import type {Port} from '../formats/native';
import type {Bridge} from '../native/bridge';
import {arrayOf} from '../native/copy';
import {Operand} from '../native/operand';
import {copyOut, Tensor} from './tensor';

const FEWEST_BYTES = 512;
/** What a session keeps beside the tensors of its latest run. */
const SPARE_BYTES = 2 ** 22;

class Resident {
  data: unknown;

  constructor(
    readonly home: Residents,
    public operand: Operand | undefined,
    readonly bytes: number,
  ) {}

  /** The caller may write into what it gets, so the heap's elements are of no more use. */
  read(): unknown {
    if (this.operand) this.replace(copyOut(this.home.bridge, this.operand).data);
    return this.data;
  }

  replace(data: unknown): void {
    if (this.home.all.delete(this)) this.home.bridge.exports.kestrel_release(this.operand!.handle);
    this.operand = undefined;
    this.data = data;
  }
}

const residents = new WeakMap<object, Resident>();

/**
 * Transformers.js tests the class of each input's `cpuData`, which is private. A cache answers that
 * without leaving the heap.
 */
function standIn(resident: Resident, dtype: string): unknown {
  const array = () => resident.read() as Record<PropertyKey, unknown>;
  return new Proxy(new (arrayOf(dtype))(0), {
    get(_, key) {
      const value = array()[key];
      return typeof value === 'function' && key !== 'constructor' ? value.bind(array()) : value;
    },
    set: (_, key, value) => Reflect.set(array(), key, value),
    has: (_, key) => key in array(),
  });
}

/** Those of one session. */
export class Residents {
  /** The one that was used longest ago comes first. */
  readonly all = new Set<Resident>();
  private recentBytes = 0;

  constructor(readonly bridge: Bridge) {}

  tensorOf(y: Operand, {name, type}: Port): CommonTensor {
    const bytes = y.size * arrayOf(y.dtype).BYTES_PER_ELEMENT;
    if (bytes < FEWEST_BYTES || type.endsWith('int4')) return copyOut(this.bridge, y, type);
    const resident = new Resident(this, this.bridge.retain(y), bytes);
    const tensor = new Tensor(y.dtype, new (arrayOf(y.dtype))(0), [0]);
    const isCache = name.startsWith('present');
    residents.set(tensor, resident);
    this.touch(resident);
    return Object.defineProperties(Object.assign(tensor, {dims: [...y.shape], size: y.size}), {
      // The inherited getter says that a tensor is disposed.
      data: {get: () => resident.read() ?? Reflect.get(Tensor.prototype, 'data', tensor)},
      cpuData: {
        get: () => (isCache && resident.operand ? standIn(resident, y.dtype) : resident.read()),
        set: (data) => resident.replace(data),
        enumerable: !isCache,
      },
    });
  }

  /** A new handle of `x`, if its elements are in this heap. The caller may have changed its shape. */
  lend(x: CommonTensor): number | undefined {
    const resident = residents.get(x);
    if (resident?.home.bridge !== this.bridge || resident.operand?.dtype !== x.type) return;
    resident.home.touch(resident);
    return this.bridge.reshape(resident.operand.handle, x.dims);
  }

  /** For the end of a run. */
  trim(limit = this.recentBytes + SPARE_BYTES): void {
    let bytes = 0;
    for (const resident of [...this.all].reverse()) {
      if ((bytes += resident.bytes) > limit) resident.read();
    }
    this.recentBytes = 0;
  }

  private touch(resident: Resident): void {
    this.all.delete(resident);
    this.all.add(resident);
    this.recentBytes += resident.bytes;
  }
}
