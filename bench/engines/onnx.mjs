// Writes an op as an ONNX model, in the NCHW layout that ONNX Runtime is fastest in.
import {createRequire} from 'node:module';

import {randomValues} from '../workloads/workload.mjs';

/** @typedef {import('../workloads/ops.mjs').Op} Op */

const {onnx} = createRequire(import.meta.url)(
  '../../node_modules/onnxruntime-web/lib/onnxjs/ort-schema/protobuf/onnx.js',
);
const {FLOAT} = onnx.TensorProto.DataType;
const {INT, INTS} = onnx.AttributeProto.AttributeType;

/** @type {Partial<Record<Op['kind'], string>>} */
export const ONNX_TYPES = {
  conv: 'Conv',
  depthwise: 'Conv',
  transposed: 'ConvTranspose',
  maxpool: 'MaxPool',
  matmul: 'MatMul',
};

/**
 * The shapes and attributes of a square window with 'same' padding.
 * @param {Op} op
 */
function windowed({kind, x: [batch, side, , depth], w: [size, , inner, outer], stride}) {
  const covered = kind === 'transposed' ? stride : side - (Math.ceil(side / stride) - 1) * stride;
  const padding = Math.max(size - covered, 0);
  const [before, after] = [Math.floor(padding / 2), Math.ceil(padding / 2)];
  const group = kind === 'depthwise' ? [{name: 'group', type: INT, i: depth}] : [];
  const filters = kind === 'depthwise' ? [depth, 1] : [outer, inner];
  return {
    x: [batch, depth, side, side],
    w: kind === 'maxpool' ? undefined : [...filters, size, size],
    attribute: [
      {name: 'kernel_shape', type: INTS, ints: [size, size]},
      {name: 'strides', type: INTS, ints: [stride, stride]},
      {name: 'pads', type: INTS, ints: [before, before, after, after]},
      ...group,
    ],
  };
}

/** @param {Op} op */
export function toOnnx(op) {
  const {x, w, attribute} = op.kind === 'matmul' ? {...op, attribute: []} : windowed(op);
  const rawData = w && new Uint8Array(randomValues(w, 0, -0.5, 0.5).buffer);
  const shape = {dim: x.map((dimValue) => ({dimValue}))};
  const graph = {
    name: op.kind,
    node: [{opType: ONNX_TYPES[op.kind], input: w ? ['x', 'w'] : ['x'], output: ['y'], attribute}],
    initializer: w ? [{name: 'w', dims: w, dataType: FLOAT, rawData}] : [],
    input: [{name: 'x', type: {tensorType: {elemType: FLOAT, shape}}}],
    output: [{name: 'y', type: {tensorType: {elemType: FLOAT}}}],
  };
  const model = {irVersion: 8, opsetImport: [{version: 17}], graph};
  return Buffer.from(onnx.ModelProto.encode(model).finish());
}
