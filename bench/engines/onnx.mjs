// Writes an op as an ONNX model, in the NCHW layout that ONNX Runtime is fastest in.
import {OnnxGraph} from '../../scripts/lib/onnx-file.mjs';
import {randomValues} from '../workloads/workload.mjs';

/** @typedef {import('../workloads/ops.mjs').Op} Op */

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
  const filters = kind === 'depthwise' ? [depth, 1] : [outer, inner];
  return {
    x: [batch, depth, side, side],
    w: kind === 'maxpool' ? undefined : [...filters, size, size],
    attributes: {
      kernel_shape: [size, size],
      strides: [stride, stride],
      pads: [before, before, after, after],
      group: kind === 'depthwise' ? depth : undefined,
    },
  };
}

/** @param {Op} op */
export function toOnnx(op) {
  const {x, w, attributes} = op.kind === 'matmul' ? {...op, attributes: {}} : windowed(op);
  const graph = new OnnxGraph();
  const inputs = [graph.input(x, 'float32', 'x')];
  if (w) inputs.push(graph.constant(randomValues(w, 0, -0.5, 0.5), w));
  return graph.output(graph.op(String(ONNX_TYPES[op.kind]), inputs, attributes), 'y').encode(17);
}
