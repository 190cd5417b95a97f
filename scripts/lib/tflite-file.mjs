// Writes TFLite files, for the tests and the benchmark.
import fs from 'node:fs';

import {Builder} from 'flatbuffers';

const SCHEMA = fs.readFileSync(
  new URL('../../src/models/tflite/schema.h', import.meta.url),
  'utf8',
);
/** By their codes. */
const OP_NAMES = [...(/kOpNames =([^;]*)/.exec(SCHEMA)?.[1]?.match(/\w+/g) ?? [])];
OP_NAMES[Number(/kCompositeCode = (\d+)/.exec(SCHEMA)?.[1])] = 'STABLEHLO_COMPOSITE';

/** @type {Record<string, [code: number, list: any]>} A float16 is given by its bits, and int4 in pairs. */
const TYPES = {
  float32: [0, Float32Array],
  float16: [1, Uint16Array],
  int32: [2, Int32Array],
  uint8: [3, Uint8Array],
  int64: [4, BigInt64Array],
  string: [5, Uint8Array],
  bool: [6, Uint8Array],
  int16: [7, Int16Array],
  complex64: [8, Float32Array],
  int8: [9, Int8Array],
  resource: [13, Uint8Array],
  uint32: [15, Uint32Array],
  int4: [17, Uint8Array],
};

/**
 * The place of each op's options in their union, and their fields: bytes, ints, floats, strings,
 * and vectors of ints, of reals and of unsigned bytes.
 */
const OPTIONS = /** @type {const} */ ([
  [/^CONV_2D/, 1, 'biibii'],
  [/^DEPTHWISE/, 2, 'biiibii'],
  [/POOL_2D/, 5, 'biiiib'],
  [/^FULLY/, 8, 'bbbb'],
  [/^SOFTMAX/, 9, 'f'],
  [/^CONCAT/, 10, 'ib'],
  [/^ADD$/, 11, 'b'],
  [/^L2_N/, 12, 'b'],
  [/^LOCAL/, 13, 'ifff'],
  [/^LSTM/, 14, 'bffb'],
  [/BILINEAR/, 15, 'iibb'],
  [/^SPACE_TO_D/, 19, 'i'],
  [/^MUL/, 21, 'b'],
  [/^GATHER$/, 23, 'ii'],
  [/^(SUM|MEAN|REDUCE)/, 27, 'b'],
  [/^SUB/, 28, 'b'],
  [/^DIV/, 29, 'b'],
  [/^SQUEEZE/, 30, 'v'],
  [/^STRIDED/, 32, 'iiiiib'],
  [/^SPLIT$/, 35, 'i'],
  [/^ARG_MAX/, 40, 'b'],
  [/^TRANSPOSE_C/, 49, 'biib'],
  [/^SHAPE/, 55, 'b'],
  [/^ARG_MIN/, 57, 'b'],
  [/^PACK/, 59, 'ii'],
  [/^ONE_HOT/, 61, 'i'],
  [/^UNPACK/, 64, 'ii'],
  [/LSTM/, 71, 'bffb'],
  [/NEAREST/, 74, 'bb'],
  [/^LEAKY/, 75, 'f'],
  [/^MIRROR/, 77, 'b'],
  [/^SPLIT_V/, 79, 'i'],
  [/^UNIQUE/, 80, 'b'],
  [/^REVERSE_S/, 87, 'ii'],
  [/^IF/, 92, 'ii'],
  [/^WHILE/, 93, 'ii'],
  [/^DEPTH_TO/, 94, 'i'],
  [/MATMUL/, 101, 'bb'],
  [/^CUMSUM/, 102, 'bb'],
  [/^CALL_ONCE/, 103, 'i'],
  [/^CONV_3D/, 106, 'biiibiii'],
  [/^VAR_HANDLE/, 111, 'ss'],
  [/^BUCKETIZE/, 115, 'r'],
  [/^GELU/, 116, 'b'],
  // In the second union.
  [/COMPOSITE/, 21, 'siu'],
]);

/**
 * @typedef {object} Form
 * @property {string} [type]
 * @property {number[]} [shape]
 * @property {number[]} [signature]
 * @property {string} [name]
 * @property {number[]} [scales]
 * @property {number[]} [zeros]
 * @property {number} [axis]
 * @property {ArrayLike<number | bigint>} [values]
 * @property {boolean} [isVariable]
 * @property {[scales: number, zeros: number, size: number, shape?: number[]]} [blockwise]
 * @property {Sparsity} [sparsity]
 */

/**
 * @typedef {object} Sparsity
 * @property {number[]} order
 * @property {number[]} blocked
 * @property {(number | number[][])[]} levels The size of a dense one, or segments and indices.
 * @property {number} width The code of the indices' type: int32, uint16 or uint8, from 1 on.
 */

/**
 * @param {ArrayLike<number | bigint> | undefined} values
 * @param {string} type
 */
const listOf = (values, type) =>
  values && TYPES[type][1].from(values, type === 'int64' ? BigInt : undefined);

/** Builds from the leaves up. Each method returns a place in the file. */
class Writer extends Builder {
  /**
   * @param {string} layout A letter for each field, as in OPTIONS. `o` is a place.
   * @param {any[]} values
   */
  table(layout, ...values) {
    const fields = values.map((value, i) => {
      if (layout[i] === 's') return this.createString(value);
      const type = {v: 'int32', r: 'float32', u: 'uint8'}[layout[i]];
      return type ? this.vector(listOf(value, type)) : value;
    });
    this.startObject(layout.length);
    fields.forEach((value, i) => {
      if (value === undefined) return;
      if (layout[i] === 'b') this.addFieldInt8(i, Number(value), null);
      else if (layout[i] === 'i') this.addFieldInt32(i, value, null);
      else if (layout[i] === 'f') this.addFieldFloat32(i, value, null);
      else this.addFieldOffset(i, value, 0);
    });
    return this.endObject();
  }

  /** @param {Int32Array | Uint8Array | undefined} list */
  vector(list) {
    if (!list) return undefined;
    const bytes = new Uint8Array(list.buffer);
    this.startVector(list.BYTES_PER_ELEMENT, list.length, 16);
    for (let i = bytes.length - 1; i >= 0; i--) this.writeInt8(bytes[i]);
    return this.endVector();
  }

  /** @param {number[]} places */
  tables(places) {
    this.startVector(4, places.length, 4);
    for (const place of [...places].reverse()) this.addOffset(place);
    return this.endVector();
  }

  /** @param {Sparsity} sparsity */
  sparsity({order, blocked, levels, width}) {
    const type = ['int32', 'float16', 'uint8'][width - 1];
    const tables = levels.map((level) => {
      if (typeof level === 'number') return this.table('bi', 0, level);
      const lists = level.flatMap((list) => [
        width,
        this.table('o', this.vector(listOf(list, type))),
      ]);
      return this.table('bibobo', 1, 0, ...lists);
    });
    return this.table('vvo', order, blocked, this.tables(tables));
  }
}

/** Tensors are known by their indices. */
export class TFLiteGraph {
  /** @type {Form[]} */
  tensors = [];
  /** @type {{name: string, inputs: number[], outputs: number[], options: any[]}[]} */
  operators = [];
  /** @type {number[]} */
  inputs = [];
  /** @type {number[]} */
  outputs = [];
  /** @type {{key: string, inputs: Record<string, number>, outputs: Record<string, number>} | undefined} */
  signature;

  /** @param {Form} form */
  tensor = (form) => this.tensors.push({type: 'float32', shape: [1], ...form}) - 1;

  /**
   * @param {number[]} shape
   * @param {Form} [form]
   */
  input = (shape, form) => this.inputs[this.inputs.push(this.tensor({shape, ...form})) - 1];

  /**
   * @param {ArrayLike<number | bigint>} values
   * @param {Form} [form]
   */
  constant = (values, shape = [values.length], form = {}) => this.tensor({values, shape, ...form});

  /** @param {number[]} values */
  ints = (values, shape = [values.length]) => this.constant(values, shape, {type: 'int32'});

  /**
   * @param {string} name Of a built-in op, or else of a custom one, whose options are then ints or bytes.
   * @param {number[]} inputs
   * @param {any[]} options
   * @param {Form[]} forms
   */
  ops(name, inputs, options, forms) {
    const outputs = forms.map(this.tensor);
    this.operators.push({name, inputs, outputs, options});
    return outputs;
  }

  /**
   * @param {string} name
   * @param {number[]} inputs
   * @param {any[]} options
   * @param {Form} form
   */
  op = (name, inputs, options = [], form = {}) => this.ops(name, inputs, options, [form])[0];

  /** @param {number[]} tensors */
  output(...tensors) {
    this.outputs = tensors;
    return this;
  }

  /** @param {TFLiteGraph[]} others The subgraphs from 1 on. */
  encode(others = []) {
    const writer = new Writer();
    const graphs = [this, ...others];
    const names = [...new Set(graphs.flatMap(({operators}) => operators.map(({name}) => name)))];
    const buffers = [writer.table('')];

    /** @type {(form: Form, index: number) => number} */
    const tensorOf = (
      {type = '', values, scales, zeros = scales?.map(() => 0), ...form},
      index,
    ) => {
      const data = values && writer.vector(new Uint8Array(listOf(values, type).buffer));
      const buffer = data ? buffers.push(writer.table('o', data)) - 1 : 0;
      const steps =
        (scales || form.blockwise) &&
        writer.table(
          'ooooboi',
          0,
          0,
          writer.vector(listOf(scales, 'float32')),
          writer.vector(listOf(zeros, 'int64')),
          form.blockwise && 2,
          form.blockwise && writer.table('iiiv', ...form.blockwise),
          form.axis,
        );
      const name = writer.createString(form.name ?? `t${index}`);
      return writer.table(
        'vbioobov',
        form.shape,
        TYPES[type][0],
        buffer,
        name,
        steps,
        form.isVariable,
        form.sparsity && writer.sparsity(form.sparsity),
        form.signature,
      );
    };
    /** @param {TFLiteGraph['operators'][0]} operator */
    const operatorOf = ({name, inputs, outputs, options}) => {
      const [, kind, layout] = OPTIONS.find(([pattern]) => pattern.test(name)) ?? [];
      const bytes = () =>
        options instanceof Uint8Array
          ? Uint8Array.from(options)
          : new Uint8Array(Int32Array.from(options).buffer);
      const custom = OP_NAMES.includes(name) ? 0 : writer.vector(bytes());
      const union = [kind, layout && writer.table(layout, ...options)];
      const rest = name === 'STABLEHLO_COMPOSITE' ? [...Array(8), ...union] : [...union, custom];
      return writer.table('ivvboobooiibo', names.indexOf(name), inputs, outputs, ...rest);
    };
    const subgraphs = graphs.map(({tensors, inputs, outputs, operators}) =>
      writer.table(
        'ovvo',
        writer.tables(tensors.map(tensorOf)),
        inputs,
        outputs,
        writer.tables(operators.map(operatorOf)),
      ),
    );
    const opcodes = names.map((name) => {
      const code = OP_NAMES.indexOf(OP_NAMES.includes(name) ? name : 'CUSTOM');
      // The runtime has no first version of this one.
      const version = name === 'BROADCAST_TO' ? 2 : 1;
      return writer.table(
        'boii',
        Math.min(code, 127),
        OP_NAMES.includes(name) ? 0 : writer.createString(name),
        version,
        code,
      );
    });
    /** @param {Record<string, number>} tensors */
    const aliasesOf = (tensors) =>
      writer.tables(Object.entries(tensors).map((alias) => writer.table('si', ...alias)));
    const signatures = graphs.flatMap(({signature: own}, index) =>
      own
        ? [writer.table('oosoi', aliasesOf(own.inputs), aliasesOf(own.outputs), own.key, 0, index)]
        : [],
    );
    writer.finish(
      writer.table(
        'iooooooo',
        3,
        writer.tables(opcodes),
        writer.tables(subgraphs),
        0,
        writer.tables(buffers),
        0,
        0,
        signatures.length && writer.tables(signatures),
      ),
      'TFL3',
    );
    return Buffer.from(writer.asUint8Array());
  }
}
