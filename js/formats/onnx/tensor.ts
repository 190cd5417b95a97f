// A TensorProto as a constant of a program.
import type {TypedArray} from '@tensorflow/tfjs-core';

import {type Bytes, bytesIn, isByte} from '../bytes';
import {
  checkedCount,
  type ElementType,
  hasOverflow,
  readElements,
  saturated,
  TYPES,
} from '../elements';
import type {ModelFile} from '../files';
import {fail} from '../tensors';
import type {Message} from './message';
import {ENTRY, TENSOR} from './schema';

export interface Constant {
  readonly shape: number[];
  readonly type: ElementType;
  /** Whether it holds an integer beyond int32. Known once the external data is there. */
  hasOverflow(): boolean;
  read(): TypedArray;
  /** If it is of 8-bit integers. */
  readonly bytes?: Bytes;
}

export function listConstant(values: number[], type: ElementType, shape: number[]): Constant {
  const {dtype} = type;
  return {
    shape,
    type,
    hasOverflow: () => dtype === 'int32' && values.some((value) => saturated(value) !== value),
    read: () =>
      dtype === 'float32'
        ? new Float32Array(values)
        : dtype === 'bool'
          ? new Uint8Array(values.map((value) => (value ? 1 : 0)))
          : new Int32Array(values.map(saturated)),
  };
}

/** The files of external data, which are asked for while a model is parsed and fetched afterwards. */
export class ExternalData {
  private readonly files = new Map<string, Uint8Array | undefined>();

  /** Returns a function that gives the tensor's bytes after `fetch`. */
  request(tensor: Message, needed: number): () => Uint8Array {
    const entries = new Map(
      tensor
        .messages(TENSOR.external)
        .map((entry) => [entry.string(ENTRY.key), entry.string(ENTRY.value)]),
    );
    const location = entries.get('location') ?? '';
    if (/^$|^\/|[:\\\0]|(^|\/)\.\.(\/|$)/.test(location)) {
      fail(`its external data '${location}' is not a file within the model's folder.`);
    }
    const offset = Number(entries.get('offset') ?? 0);
    const end = offset + Number(entries.get('length') ?? needed);
    this.files.set(location, undefined);
    return () => {
      const file =
        this.files.get(location) ?? fail(`'${location}' is external data within an attribute.`);
      if (!(offset >= 0 && end <= file.length))
        fail(`its external data '${location}' ends before byte ${end}.`);
      return file.subarray(offset, end);
    };
  }

  async fetch(
    {readBeside}: ModelFile,
    given: (name: string) => Uint8Array | undefined,
  ): Promise<void> {
    for (const name of this.files.keys()) {
      const bytes = given(name) ?? (await readBeside?.(name));
      this.files.set(
        name,
        bytes ?? fail(`it needs the file '${name}'. Load it by URL or path, or pass externalData.`),
      );
    }
  }
}

export function constantOf(tensor: Message, type: ElementType, external: ExternalData): Constant {
  const name = tensor.string(TENSOR.name);
  const shape = tensor.numbers(TENSOR.dims);
  const count = checkedCount(shape, name);
  const ofBytes = (bytes: () => Uint8Array): Constant => ({
    shape,
    type,
    hasOverflow: () => hasOverflow(type, bytes()),
    read: () => readElements(type, bytes(), count, name),
    bytes: bytesIn(type, shape, name, bytes),
  });
  if (tensor.number(TENSOR.location) === 1)
    return ofBytes(external.request(tensor, Math.ceil((count * type.bits) / 8)));
  const raw = tensor.allBytes(TENSOR.raw).at(-1);
  if (raw !== undefined) return ofBytes(() => raw);
  // Packed floats are raw bytes too.
  const isPacked = type === TYPES.float32 && tensor.isPacked(TENSOR.floats);
  if (isPacked) return ofBytes(() => tensor.allBytes(TENSOR.floats)[0]);

  const values =
    type === TYPES.float32
      ? tensor.numbers(TENSOR.floats, 'float')
      : type === TYPES.float64
        ? tensor.numbers(TENSOR.doubles, 'double')
        : tensor.numbers(
            type === TYPES.int64 ? TENSOR.int64s : type.isWide ? TENSOR.uint64s : TENSOR.int32s,
          );
  // These are listed by their bits.
  if (type.bits === 4 || isByte(type)) return ofBytes(() => new Uint8Array(values));
  if (type.bits === 16) return ofBytes(() => new Uint8Array(new Uint16Array(values).buffer));
  if (values.length !== count)
    fail(`it is damaged: '${name}' has ${values.length} values, but needs ${count}.`);
  return listConstant(values, type, shape);
}
