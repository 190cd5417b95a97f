// The numbers of onnx.proto.
import {type ElementType, TYPES} from '../elements';

export const MODEL = {graph: 7, opsets: 8};
export const OPSET = {domain: 1, version: 2};
export const GRAPH = {nodes: 1, initializers: 5, inputs: 11, outputs: 12, sparseInitializers: 15};
export const NODE = {inputs: 1, outputs: 2, name: 3, op: 4, attributes: 5, domain: 7};
export const ATTRIBUTE = {
  name: 1,
  float: 2,
  int: 3,
  string: 4,
  tensor: 5,
  graph: 6,
  floats: 7,
  ints: 8,
  strings: 9,
  type: 20,
};
export const TENSOR = {
  dims: 1,
  type: 2,
  floats: 4,
  int32s: 5,
  int64s: 7,
  name: 8,
  raw: 9,
  doubles: 10,
  uint64s: 11,
  external: 13,
  location: 14,
};
export const ENTRY = {key: 1, value: 2};
export const VALUE_INFO = {name: 1, type: 2};
export const TYPE = {tensor: 1};
export const TENSOR_TYPE = {element: 1, shape: 2};
export const SHAPE = {dims: 1};
export const DIM = {size: 1};

/** The code of each kind of attribute. */
export const KINDS = {
  float: 1,
  int: 2,
  string: 3,
  tensor: 4,
  graph: 5,
  floats: 6,
  ints: 7,
  strings: 8,
};

const NAMES =
  'undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 ' +
  'complex64 complex128 bfloat16 float8 float8 float8 float8 uint4 int4';

export const typeName = (code: number): string => NAMES.split(' ')[code] ?? `number ${code}`;

export const typeOf = (code: number): ElementType | undefined =>
  (TYPES as Record<string, ElementType | undefined>)[typeName(code)];
