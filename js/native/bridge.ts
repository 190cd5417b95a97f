// Carries arguments, results and errors across the C ABI of one wasm instance.
import type {DataType, TypedArray} from '@tensorflow/tfjs-core';

import type {Exports} from '../generated/exports';
import {
  DTYPE_NAMES,
  MAX_RESULTS,
  OK,
  TENSOR_INFO_FIELDS,
  TENSOR_INFO_WORDS,
  WINDOW_WORDS,
} from '../generated/constants';
import type {Instance} from '../loader/instance';
import type {WasmMemoryInfo} from '../public';
import {dtypeCode, integer} from './arguments';
import {arrayOf, copyInto} from './copy';
import {Operand, type Values} from './operand';

// The size of the C library's struct mallinfo, and the word that holds its uordblks.
const MALLINFO_WORDS = 10;
const BYTES_IN_USE = 7;

// The words of the scratch area.
const RESULTS = 0;
const OWN_HANDLE = RESULTS + MAX_RESULTS;
const OWN_POINTER = OWN_HANDLE + 1;
const INFO = OWN_POINTER + 1;
const MALLINFO = INFO + TENSOR_INFO_WORDS;
export const WINDOW = MALLINFO + MALLINFO_WORDS;
const LISTS = WINDOW + WINDOW_WORDS;
const SCRATCH_WORDS = 512;

const FEW_BOOLS = 64;
const BOOLS_AT_ONCE = 2 ** 15;

export type HeapUsage = Pick<WasmMemoryInfo, 'numBytesInHeap' | 'numBytesInHeapAllocated'>;

export class Bridge {
  readonly exports: Exports;
  /** Growing a shared memory leaves its old views valid, and this one is of a fixed area. */
  readonly scratch: Int32Array;
  /** The address at which an op leaves its results' handles. */
  readonly results: number;
  private readonly memory: WebAssembly.Memory;
  private freeWord = LISTS;
  private readonly temporaries: Operand[] = [];
  private readonly longLists: number[] = [];

  constructor(readonly instance: Instance) {
    this.exports = instance.exports as unknown as Exports;
    this.memory = instance.memory;
    const address = this.allocate(SCRATCH_WORDS);
    this.scratch = new Int32Array(this.memory.buffer, address, SCRATCH_WORDS);
    this.results = this.address(RESULTS);
  }

  address(word: number): number {
    return this.scratch.byteOffset + 4 * word;
  }

  /** Ends an op's call: frees its lists, and throws if it failed. */
  check(status: number): void {
    this.freeWord = LISTS;
    if (status !== OK) throw this.lastError();
  }

  /** Wraps a result of the latest op. It is released with the kernel's other temporaries. */
  adopt(index: number): Operand {
    return this.adoptHandle(this.scratch[RESULTS + index]!);
  }

  /** A model's output may have a dtype that TF.js lacks. */
  adoptHandle(handle: number): Operand {
    const {scratch} = this;
    this.exports.kestrel_describe(handle, this.address(INFO));
    const shape: number[] = [];
    const rank = scratch[INFO + TENSOR_INFO_FIELDS.rank]!;
    for (let i = 0; i < rank; i++) shape.push(scratch[INFO + TENSOR_INFO_FIELDS.shape + i]!);
    const operand = new Operand(
      shape,
      DTYPE_NAMES[scratch[INFO + TENSOR_INFO_FIELDS.dtype]!] as DataType,
    );
    operand.handle = handle;
    this.temporaries.push(operand);
    return operand;
  }

  handleOf(operand: Operand): number {
    if (operand.handle !== 0) return operand.handle;
    const {base, shape, dtype} = operand;
    // The cpu backend shares one data id between dtypes, and such an id can move here.
    operand.handle =
      base?.dtype === dtype
        ? this.reshape(this.handleOf(base), shape)
        : this.upload(this.read(operand) as TypedArray, shape, dtype);
    operand.values = undefined;
    this.temporaries.push(operand);
    return operand.handle;
  }

  /**
   * Takes `first` through `combine` for each item. Whatever that makes is released once it has no use,
   * so that a long list costs no more than a short one.
   */
  fold<T>(first: Operand, items: T[], combine: (partial: Operand, item: T) => Operand): Operand {
    const mark = this.temporaries.length;
    return items.reduce((partial: Operand, item) => {
      const next = combine(partial, item);
      for (const made of this.temporaries.splice(mark)) {
        if (made === next || made === next.base) this.temporaries.push(made);
        else this.release(made);
      }
      return next;
    }, first);
  }

  /** Releases the handles that were made since the last call, unless TF.js now holds them. */
  endKernel(): void {
    const {temporaries, longLists, exports} = this;
    for (let operand; (operand = temporaries.pop());) this.release(operand);
    for (let address; (address = longLists.pop());) exports.free(address);
    this.freeWord = LISTS;
  }

  /** Allocates and computes nothing, so it works on a full heap. */
  heapUsage(): HeapUsage {
    this.exports.mallinfo(this.address(MALLINFO));
    return {
      numBytesInHeap: this.scratch[MALLINFO + BYTES_IN_USE]! >>> 0,
      numBytesInHeapAllocated: this.memory.buffer.byteLength,
    };
  }

  integers(list: readonly number[], name: string): number {
    if (typeof list !== 'object' || typeof list?.length !== 'number') {
      throw new Error(`${name} must be a list of integers, but got ${String(list)}.`);
    }
    return this.listOf(list, (value) => integer(value, name));
  }

  handles(operands: readonly Operand[]): number {
    return this.listOf(operands, (operand) => operand.handle || this.handleOf(operand));
  }

  /** Writes a word for each item, and returns their address. */
  private listOf<T>(items: readonly T[], wordOf: (item: T) => number): number {
    const {length} = items;
    let words = this.scratch;
    let first = this.freeWord;
    if (first + length <= SCRATCH_WORDS) {
      this.freeWord += length;
    } else {
      const address = this.allocate(length);
      this.longLists.push(address);
      words = new Int32Array(this.memory.buffer, address, length);
      first = 0;
    }
    for (let i = 0; i < length; i++) words[first + i] = wordOf(items[i]!);
    return words.byteOffset + 4 * first;
  }

  /** Copies `values` into a new tensor, and returns its handle. */
  upload(
    values: TypedArray,
    shape: readonly number[],
    dtype: DataType,
    code = dtypeCode(dtype),
  ): number {
    const mark = this.freeWord;
    const status = this.exports.kestrel_create(
      code,
      this.integers(shape, 'shape'),
      shape.length,
      this.address(OWN_POINTER),
      this.address(OWN_HANDLE),
    );
    const handle = this.ownResult(status, mark);
    const elements = this.elements(shape, dtype);
    if (elements.length !== values.length) {
      this.exports.kestrel_release(handle);
      throw new Error(`${values.length} values cannot fill ${dtype} of shape [${shape.join()}].`);
    }
    if (dtype !== 'bool') {
      copyInto(elements, values);
    } else if (values.BYTES_PER_ELEMENT > 1 || values.length <= FEW_BOOLS) {
      for (let i = 0; i < values.length; i++) elements[i] = values[i] ? 1 : 0;
    } else {
      // In pieces that are still in the cache when they are checked.
      for (let at = 0; at < values.length; at += BOOLS_AT_ONCE) {
        const piece = elements.subarray(at, at + BOOLS_AT_ONCE);
        copyInto(piece, values.subarray(at, at + BOOLS_AT_ONCE));
        this.exports.bytes_to_bools(piece.byteOffset, piece.length);
      }
    }
    return handle;
  }

  /** The elements, computed if need be. They must not be changed. */
  read(operand: Operand): Values {
    return (operand.base ?? operand).values ?? this.copy(operand);
  }

  /** A copy of the elements from `start` to before `end`, computed if need be. */
  copy(operand: Operand, start?: number, end?: number): Values {
    const {values} = operand.base ?? operand;
    if (values !== undefined) return values.slice(start, end);
    // Unlike slice, a constructor does not first fill the copy with zeros.
    const elements = this.view(operand.base ?? operand).subarray(start, end);
    return new (elements.constructor as new (from: TypedArray) => TypedArray)(elements);
  }

  /** The elements in the heap, computed if need be, for use before the next call into wasm. */
  view({handle, shape, dtype}: Operand): TypedArray {
    if (this.exports.kestrel_read(handle, this.address(OWN_POINTER)) !== OK) throw this.lastError();
    return this.elements(shape, dtype);
  }

  /** The same elements under a handle of their own, which only `kestrel_release` gives back. */
  retain(operand: Operand): Operand {
    const retained = new Operand(operand.shape, operand.dtype);
    retained.handle = this.reshape(this.handleOf(operand), operand.shape);
    return retained;
  }

  /** Works on the elements for about that long, and says whether they are there. */
  computeSome({handle}: Operand, milliseconds: number): boolean {
    if (handle === 0) return true;
    this.scratch[OWN_HANDLE] = 0;
    const status = this.exports.kestrel_compute_some(
      handle,
      milliseconds,
      this.address(OWN_HANDLE),
    );
    return this.ownResult(status, this.freeWord) !== 0;
  }

  /** Closes the trace, and returns the handle of its function. */
  compile(outputs: readonly Operand[]): number {
    const list = this.handles(outputs);
    const status = this.exports.kestrel_compile(list, outputs.length, this.address(OWN_HANDLE));
    return this.ownResult(status, LISTS);
  }

  /** See kestrel_function_digest. */
  digest(compiled: number): string {
    this.check(this.exports.kestrel_function_digest(compiled, this.address(INFO)));
    return this.scratch.subarray(INFO, INFO + 2).join();
  }

  /** Runs a compiled function. Its outputs are temporaries. */
  run(compiled: number, inputs: readonly Operand[], outputCount: number): Operand[] {
    const list = this.handles(inputs);
    const outputs = this.integers(new Array<number>(outputCount).fill(0), 'outputs');
    this.check(
      this.exports.kestrel_function_run(compiled, list, inputs.length, outputs, outputCount),
    );
    const handles = new Int32Array(this.memory.buffer, outputs, outputCount);
    return Array.from(handles, (handle) => this.adoptHandle(handle));
  }

  private release(temporary: Operand): void {
    if (temporary.refCount > 0 || temporary.handle === 0) return;
    this.exports.kestrel_release(temporary.handle);
    temporary.handle = 0;
  }

  reshape(handle: number, shape: readonly number[]): number {
    const mark = this.freeWord;
    const list = this.integers(shape, 'shape');
    const out = this.address(OWN_HANDLE);
    return this.ownResult(this.exports.kestrel_reshape(handle, list, shape.length, out), mark);
  }

  /** For calls made while an op's arguments are being written, whose lists must survive. */
  private ownResult(status: number, mark: number): number {
    this.freeWord = mark;
    if (status !== OK) throw this.lastError();
    return this.scratch[OWN_HANDLE]!;
  }

  /** A view of the elements at OWN_POINTER, for use before the next call into wasm. */
  private elements(shape: readonly number[], dtype: DataType): TypedArray {
    let length = dtype === 'complex64' ? 2 : 1;
    for (const size of shape) length *= size;
    const address = this.scratch[OWN_POINTER]! >>> 0;
    return new (arrayOf(dtype))(this.memory.buffer, address, length);
  }

  private allocate(words: number): number {
    const {exports} = this;
    const attempt = () => (words < 2 ** 29 ? exports.malloc(4 * words) >>> 0 : 0);
    const address = attempt() || (exports.kestrel_drop_caches(), attempt());
    if (address === 0) throw new Error(`out of memory for a list of ${words} integers.`);
    return address;
  }

  private lastError(): Error {
    const bytes = new Uint8Array(this.memory.buffer, this.exports.kestrel_last_error() >>> 0);
    // The messages are ASCII, and jsdom has no TextDecoder.
    return new Error(String.fromCharCode(...bytes.subarray(0, bytes.indexOf(0))));
  }
}
