// Small quantized files that reach each integer kernel.
import {OnnxGraph} from '../../scripts/lib/onnx-file.mjs';
import {TFLiteGraph} from '../../scripts/lib/tflite-file.mjs';

const bytesOf = (count) => Array.from({length: count}, (_, i) => (i * i * 31 + i * 101) % 255);

export function networkOfBytes() {
  const g = new TFLiteGraph();
  const form = {type: 'int8', scales: [0.021], zeros: [-7]};
  const layer = (op, x, shape, options) => {
    const axis = op === 'CONV_2D' ? 0 : 3;
    const count = shape.reduce((a, b) => a * b);
    const scales = bytesOf(shape[axis]).map(
      (n) => (1 + n / 255) / 111 / Math.sqrt(count / shape[axis]),
    );
    const weights = g.constant(
      bytesOf(count).map((n) => n - 127),
      shape,
      {type: 'int8', scales, axis},
    );
    const bias = g.constant(bytesOf(shape[axis]), undefined, {
      type: 'int32',
      scales: scales.map((s) => s * 0.021),
    });
    return g.op(op, [x, weights, bias], options, form);
  };
  const x = g.op('QUANTIZE', [g.input([1, 8, 50, 3])], [], form);
  const first = layer('CONV_2D', x, [12, 3, 3, 3], [0, 1, 1, 0, 1, 1]);
  const wide = layer('CONV_2D', first, [40, 1, 1, 12], [0, 1, 1, 3, 1, 1]);
  const deep = layer('DEPTHWISE_CONV_2D', wide, [1, 3, 3, 40], [0, 1, 1, 1, 0, 1, 1]);
  const sum = g.op(
    'ADD',
    [layer('CONV_2D', deep, [12, 1, 1, 40], [0, 1, 1, 0, 1, 1]), first],
    [0],
    form,
  );
  const gated = g.op('MUL', [sum, g.op('HARD_SWISH', [first], [], form)], [0], form);
  const pooled = g.op('MAX_POOL_2D', [gated], [0, 2, 2, 2, 2, 0], form);
  return g.output(g.op('RESIZE_BILINEAR', [pooled, g.ints([7, 31])], [], form)).encode();
}

export function narrowProducts() {
  const g = new OnnxGraph();
  const [K, N, blocks] = [200, 37, 7];
  const x = g.input(['rows', K]);
  const stored = (...shape) => g.constant(bytesOf(shape.reduce((a, b) => a * b)), shape, 'uint8');
  for (const bits of [4, 8]) {
    const scales = g.constant(bytesOf(N * blocks).map((n) => n / 999));
    const inputs = [
      x,
      stored(N, blocks, 4 * bits),
      scales,
      stored(N, Math.ceil((blocks * bits) / 8)),
    ];
    g.output(g.op('com.microsoft.MatMulNBits', inputs, {K, N, bits, block_size: 32}));
  }
  return g.encode();
}
