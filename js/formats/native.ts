// A model of the C ABI, on handles. It knows nothing of TF.js.
import {
  FORMAT_ONNX,
  FORMAT_TFLITE,
  MODEL_INFO_FIELDS,
  MODEL_INFO_WORDS,
  OK,
  PORT_FIELDS,
  PORT_WORDS,
  SIGNATURE_FIELDS,
  SIGNATURE_WORDS,
} from '../generated/constants';
import type {Exports} from '../generated/exports';
import type {Instance} from '../loader/instance';
import type {File, Source} from './files';

export type Format = 'ONNX' | 'TFLite';

/** See kestrel_port. */
export interface Port {
  readonly name: string;
  readonly type: string;
  readonly dtype: number;
  readonly shape: number[] | undefined;
  readonly sizeNames: string[];
  readonly scale: number;
  readonly zeroPoint: number;
  readonly hasDefault: boolean;
}

export interface Signature {
  readonly name: string;
  readonly inputs: Port[];
  readonly outputs: Port[];
}

const SLICE_MS = 8;

export class NativeModel {
  signatures: Signature[] = [];
  private readonly exports: Exports;
  private handle = 0;
  /** Room in the heap for the arguments and results of a call. */
  private words = new Int32Array<ArrayBufferLike>(new ArrayBuffer(0));

  private constructor(private readonly instance: Instance) {
    this.exports = instance.exports as unknown as Exports;
  }

  /** Other events have their turns meanwhile. */
  static async load(instance: Instance, format: Format, source: Source): Promise<NativeModel> {
    const model = new NativeModel(instance);
    const {exports} = model;
    const {main, signal} = source;
    try {
      const out = model.reserve(MODEL_INFO_WORDS);
      const code = format === 'ONNX' ? FORMAT_ONNX : FORMAT_TFLITE;
      model.reading([main], () =>
        exports.kestrel_model_open(code, exports.file_reader(), 0, main.size, out),
      );
      model.handle = model.words[0]!;
      const files = [main, ...(await source.openBeside(model.describe()))];
      for (model.words[0] = 0; model.words[0] === 0;) {
        await new Promise<void>((resolve) => (instance.nextTurn ?? queueMicrotask)(resolve));
        signal?.throwIfAborted();
        model.reading(files, () => exports.kestrel_model_load(model.handle, SLICE_MS, out));
      }
      return model;
    } catch (error) {
      model.release();
      throw error;
    }
  }

  /** See kestrel_model_run. The caller releases the handles. */
  run(signature: number, inputs: readonly number[], wanted: readonly number[]): number[] {
    const first = inputs.length + wanted.length;
    const address = this.reserve(first + wanted.length);
    const {words} = this;
    inputs.forEach((handle, i) => (words[i] = handle));
    wanted.forEach((output, i) => (words[inputs.length + i] = output));
    this.check(
      this.exports.kestrel_model_run(
        this.handle,
        signature,
        address,
        inputs.length,
        address + 4 * inputs.length,
        wanted.length,
        address + 4 * first,
      ),
    );
    return wanted.map((_, i) => words[first + i]!);
  }

  reset(): void {
    this.check(this.exports.kestrel_model_reset(this.handle));
  }

  release(): void {
    if (this.handle !== 0) this.exports.kestrel_model_release(this.handle);
    this.exports.free(this.words.byteOffset);
  }

  /** Returns the address of the words. */
  private reserve(count: number): number {
    if (count > this.words.length) {
      const address = this.exports.malloc(4 * count) >>> 0;
      if (address === 0) throw new Error('out of memory.');
      this.exports.free(this.words.byteOffset);
      this.words = new Int32Array(this.instance.memory.buffer, address, count);
    }
    return this.words.byteOffset;
  }

  /** Makes a call that reads files. Nothing may be thrown through the binary. */
  private reading(files: readonly File[], call: () => number): void {
    const {memory, hooks} = this.instance;
    const errors: unknown[] = [];
    hooks.readFile = (_, file, offset, length, to) => {
      try {
        return files[file]!.read(new Uint8Array(memory.buffer, to >>> 0, length), offset);
      } catch (error) {
        errors.push(error);
        return -1;
      }
    };
    const status = call();
    hooks.readFile = undefined;
    if (errors.length > 0) throw errors[0];
    this.check(status);
  }

  /** Fills in the signatures, and returns the names of the external files. */
  private describe(): string[] {
    this.check(this.exports.kestrel_model_describe(this.handle, this.words.byteOffset));
    const listAt = <T>(
      address: number,
      count: number,
      size: number,
      read: (words: Int32Array) => T,
    ) =>
      Array.from({length: count}, (_, i) =>
        read(new Int32Array(this.instance.memory.buffer, (address >>> 0) + 4 * i * size, size)),
      );
    const portOf = (words: Int32Array): Port => {
      const rank = words[PORT_FIELDS.rank]!;
      const axes = (first: number) => [...words.subarray(first, first + Math.max(rank, 0))];
      return {
        name: this.text(words[PORT_FIELDS.name]!),
        type: this.text(words[PORT_FIELDS.type]!),
        dtype: words[PORT_FIELDS.dtype]!,
        shape: rank < 0 ? undefined : axes(PORT_FIELDS.shape),
        sizeNames: axes(PORT_FIELDS.sizeNames).map((address) => this.text(address)),
        scale: new Float32Array(words.buffer, words.byteOffset, PORT_WORDS)[PORT_FIELDS.scale]!,
        zeroPoint: words[PORT_FIELDS.zeroPoint]!,
        hasDefault: words[PORT_FIELDS.hasDefault] !== 0,
      };
    };
    // Each list is followed by its length.
    const listIn = <T>(
      words: Int32Array,
      field: number,
      size: number,
      read: (words: Int32Array) => T,
    ) => listAt(words[field]!, words[field + 1]!, size, read);
    this.signatures = listIn(
      this.words,
      MODEL_INFO_FIELDS.signatures,
      SIGNATURE_WORDS,
      (words) => ({
        name: this.text(words[SIGNATURE_FIELDS.name]!),
        inputs: listIn(words, SIGNATURE_FIELDS.inputs, PORT_WORDS, portOf),
        outputs: listIn(words, SIGNATURE_FIELDS.outputs, PORT_WORDS, portOf),
      }),
    );
    return listIn(this.words, MODEL_INFO_FIELDS.files, 1, ([address]) => this.text(address!));
  }

  private text(address: number): string {
    const bytes = new Uint8Array(this.instance.memory.buffer, address >>> 0);
    return new TextDecoder().decode(bytes.slice(0, bytes.indexOf(0)));
  }

  private check(status: number): void {
    if (status === OK) return;
    throw new Error(this.text(this.exports.kestrel_last_error()).replace(/^kestrel_\w+: /, ''));
  }
}
