// Writes ONNX files, for the tests and the benchmark.
import {createRequire} from 'node:module';

export const {onnx} = createRequire(import.meta.url)(
  '../../node_modules/onnxruntime-web/lib/onnxjs/ort-schema/protobuf/onnx.js',
);

/** @type {Record<string, [code: number, list: any]>} A float16 is given by its bits. */
export const ONNX_TYPES = {
  float32: [1, Float32Array],
  uint8: [2, Uint8Array],
  int8: [3, Int8Array],
  uint16: [4, Uint16Array],
  int16: [5, Int16Array],
  int32: [6, Int32Array],
  int64: [7, BigInt64Array],
  string: [8, Uint8Array],
  bool: [9, Uint8Array],
  float16: [10, Uint16Array],
  float64: [11, Float64Array],
  uint32: [12, Uint32Array],
  uint64: [13, BigUint64Array],
  uint4: [21, Uint8Array],
  int4: [22, Uint8Array],
};

/**
 * @param {ArrayLike<number | bigint>} values
 * @param {string} type
 */
export const listOf = (values, type) =>
  ONNX_TYPES[type][1].from(values, type.endsWith('int64') ? BigInt : undefined);

/**
 * A whole number is an int, and `{f: 1}` is a float.
 * @param {[string, any]} entry
 */
function attributeOf([name, value]) {
  const kinds = {f: 1, i: 2, s: 3, t: 4, g: 5, floats: 6, ints: 7, strings: 8};
  let field = value;
  if (typeof value === 'number') field = Number.isInteger(value) ? {i: value} : {f: value};
  else if (typeof value === 'string') field = {s: Buffer.from(value)};
  else if (value instanceof OnnxGraph) field = {g: value.proto};
  else if (typeof value[0] === 'string')
    field = {strings: value.map((/** @type {string} */ text) => Buffer.from(text))};
  else if (Array.isArray(value)) field = {ints: value};
  return {name, type: Reflect.get(kinds, Object.keys(field)[0]), ...field};
}

let nameCount = 0;
const newName = () => `t${nameCount++}`;

/** Tensors are known by their names. */
export class OnnxGraph {
  /** @type {{name: string} & Record<'node' | 'initializer' | 'input' | 'output', any[]>} */
  proto = {name: 'graph', node: [], initializer: [], input: [], output: []};

  /** @param {(number | string)[]} shape A string names a free size. */
  input(shape, type = 'float32', name = newName()) {
    const dim = shape.map((size) =>
      typeof size === 'string' ? {dimParam: size} : {dimValue: size},
    );
    this.proto.input.push({
      name,
      type: {tensorType: {elemType: ONNX_TYPES[type][0], shape: {dim}}},
    });
    return name;
  }

  /** @param {ArrayLike<number | bigint>} values */
  constant(values, dims = [values.length], type = 'float32') {
    const [name, rawData] = [newName(), new Uint8Array(listOf(values, type).buffer)];
    this.proto.initializer.push({name, dims, dataType: ONNX_TYPES[type][0], rawData});
    return name;
  }

  /** @param {(number | bigint)[]} values */
  longs = (...values) => this.constant(values, undefined, 'int64');

  /** @param {number | bigint} value */
  scalar = (value, type = 'float32') => this.constant([value], [], type);

  /**
   * @param {string} name Its domain may come first, as in `com.microsoft.Gelu`.
   * @param {string[]} input
   * @param {number} count
   */
  ops(name, input, attributes = {}, count = 1) {
    const path = name.split('.');
    const [opType, domain] = [path.pop(), path.join('.') || undefined];
    const output = Array.from({length: count}, newName);
    const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
    this.proto.node.push({opType, domain, input, output, attribute: given.map(attributeOf)});
    return output;
  }

  /**
   * @param {string} opType
   * @param {string[]} input
   */
  op = (opType, input, attributes = {}) => this.ops(opType, input, attributes)[0];

  /**
   * @param {string} tensor
   * @param {string} [name]
   */
  output(tensor, name) {
    if (name) this.proto.node.push({opType: 'Identity', input: [tensor], output: [name]});
    this.proto.output.push({name: name ?? tensor});
    return this;
  }

  /** @type {any[]} The model's own functions, as FunctionProtos. */
  functions = [];

  /** @returns {Buffer} */
  encode(version = 21) {
    const domains = new Set(this.proto.node.map(({domain}) => domain).filter(Boolean));
    const others = [...domains].map((domain) => ({
      domain,
      version: domain === 'ai.onnx.ml' ? 3 : 1,
    }));
    const {proto: graph, functions} = this;
    const model = {irVersion: 10, opsetImport: [{version}, ...others], graph, functions};
    return Buffer.from(onnx.ModelProto.encode(model).finish());
  }
}
