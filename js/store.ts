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

/** A data id is plain data, since programs stringify and clone what holds a tensor. */
interface OwnId {
  readonly id: number;
}

/** Is told what a program does with tensors while a compiled function runs it. */
export interface Watcher {
  /** A kernel takes `tensor`. What this returns, if anything, stands in for it. */
  use(tensor: TensorInfo, operand: Operand): Operand | undefined;
  upload(values: Values, shape: readonly number[], dtype: DataType): void;
  /** TF.js has taken or dropped references to some data. */
  count(operand: Operand, change: number): void;
  read(dataId: DataId): void;
  /** A variable is made or assigned. */
  assign(): void;
}

export class Store {
  size = 0;
  watcher: Watcher | undefined = undefined;
  /** The operands by the number in their data id, because a WeakMap costs as much as a small op. */
  private readonly numbered: (Operand | undefined)[] = [];
  private readonly freeNumbers: number[] = [];
  /** Data that has moved here, and strings, which are collected even if they are not disposed. */
  private readonly others = new WeakMap<DataId, Operand>();

  /** `fetch` moves a data id here from the backend that has it. */
  constructor(
    private open: Bridge | undefined,
    private readonly fetch: (dataId: DataId) => void,
  ) {}

  get bridge(): Bridge {
    if (this.open !== undefined) return this.open;
    throw new Error("a tensor belongs to a 'wasm' backend that has been removed.");
  }

  get isOpen(): boolean {
    return this.open !== undefined;
  }

  /** Lets go of the wasm memory, even if something still holds the backend. */
  close(): void {
    this.open = undefined;
  }

  find(dataId: DataId): Operand | undefined {
    const operand = this.numbered[(dataId as OwnId).id];
    return operand?.dataId === dataId ? operand : this.others.get(dataId);
  }

  get(dataId: DataId): Operand {
    const found = this.find(dataId);
    if (found !== undefined) return found;
    this.fetch(dataId);
    return this.find(dataId)!;
  }

  /** `movedId` is the data id that another backend gave it. */
  add(operand: Operand, movedId?: DataId, refCount = 1): DataId {
    operand.refCount = refCount;
    this.size++;
    if (movedId !== undefined || operand.dtype === 'string') {
      operand.dataId = movedId ?? {};
      this.others.set(operand.dataId, operand);
      return operand.dataId;
    }
    const id = this.freeNumbers.pop() ?? this.numbered.length;
    this.numbered[id] = operand;
    return (operand.dataId = {id});
  }

  write(values: Values, shape: number[], dtype: DataType): DataId {
    // The shape is the user's own array, which they may go on to change.
    const operand = new Operand(shape.slice(), dtype);
    if (dtype === 'string') operand.values = values;
    else operand.handle = this.bridge.upload(values as TypedArray, shape, dtype);
    this.watcher?.upload(values, shape, dtype);
    this.watcher?.count(operand, 1);
    return this.add(operand);
  }

  /** Drops one reference, or all of them, and says whether the data is gone. */
  release(dataId: DataId, all: boolean): boolean {
    const operand = this.find(dataId);
    if (operand === undefined) return true;
    this.watcher?.count(operand, -1);
    if (--operand.refCount > 0 && !all) return false;
    if (operand.handle !== 0) this.open?.exports.kestrel_release(operand.handle);
    const {id} = dataId as OwnId;
    if (this.numbered[id] === operand) {
      this.numbered[id] = undefined;
      this.freeNumbers.push(id);
    } else {
      this.others.delete(dataId);
    }
    this.size--;
    return true;
  }

  /** A kernel's input. Tensors of several shapes can share one data id. */
  operandOf(tensor: TensorInfo): Operand {
    const {dataId, shape, dtype} = tensor;
    const stored = this.get(dataId);
    const operand =
      stored.dtype === dtype && sameShape(stored.shape, shape)
        ? stored
        : stored.alias(shape, dtype);
    return this.watcher?.use(tensor, operand) ?? operand;
  }

  /** Hands a kernel's result to TF.js. Cannot fail. */
  publish(result: Operand): TensorInfo {
    const owner = result.base ?? result;
    owner.refCount++;
    this.watcher?.count(owner, 1);
    return {dataId: owner.dataId ?? this.add(owner), shape: result.shape, dtype: result.dtype};
  }
}
