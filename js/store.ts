// The tensors that TF.js holds. It counts their references only: what pending ops still need of a
// disposed tensor is counted in C++.
import type {DataId, DataType, TensorInfo, TypedArray} from '@tensorflow/tfjs-core';

import type {Bridge} from './native/bridge';
import {Operand, type Values} from './native/operand';

function sameShape(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

export class Store {
  size = 0;
  private readonly operands = new WeakMap<DataId, Operand>();

  /** `fetch` moves a data id here from the backend that has it. */
  constructor(
    readonly bridge: Bridge,
    private readonly fetch: (dataId: DataId) => void,
  ) {}

  find(dataId: DataId): Operand | undefined {
    return this.operands.get(dataId);
  }

  get(dataId: DataId): Operand {
    const found = this.operands.get(dataId);
    if (found !== undefined) return found;
    this.fetch(dataId);
    return this.operands.get(dataId)!;
  }

  add(operand: Operand, dataId: DataId = {}, refCount = 1): DataId {
    operand.dataId = dataId;
    operand.refCount = refCount;
    this.operands.set(dataId, operand);
    this.size++;
    return dataId;
  }

  write(values: Values, shape: number[], dtype: DataType): DataId {
    if (dtype === 'string') return this.add(Operand.of(values, shape, dtype));
    const operand = new Operand(shape, dtype);
    operand.handle = this.bridge.upload(values as TypedArray, shape, dtype);
    return this.add(operand);
  }

  /** Drops one reference, or all of them, and says whether the data is gone. */
  release(dataId: DataId, all: boolean): boolean {
    const operand = this.operands.get(dataId);
    if (operand === undefined) return true;
    if (--operand.refCount > 0 && !all) return false;
    if (operand.handle !== 0) this.bridge.exports.kestrel_release(operand.handle);
    this.operands.delete(dataId);
    this.size--;
    return true;
  }

  /** A kernel's input. Tensors of several shapes can share one data id. */
  operandOf({dataId, shape, dtype}: TensorInfo): Operand {
    const stored = this.get(dataId);
    return stored.dtype === dtype && sameShape(stored.shape, shape)
      ? stored
      : stored.alias(shape, dtype);
  }

  /** Hands a kernel's result to TF.js. Cannot fail. */
  publish(result: Operand): TensorInfo {
    const owner = result.base ?? result;
    owner.refCount++;
    return {dataId: owner.dataId ?? this.add(owner), shape: result.shape, dtype: result.dtype};
  }
}
