// Networks of int8 and uint8 give the very integers that LiteRT.js does.
import {feedOf} from './support.mjs';
import {INT, agrees} from './tflite-cases.mjs';

const steps = (r) => r.list(2, () => r.int(1, 2));

function quantized(name, build, rounds = 6) {
  for (const type of ['int8', 'uint8']) {
    const make = (g, r) => {
      const form = (scale, zero = r.int(-9, 9)) => ({
        type,
        scales: [scale],
        zeros: [zero + (type === 'int8' ? 0 : 128)],
      });
      const near = (scale) => Math.fround(scale * (1 + r.next()));
      const scale = near(0.012);
      const input = (shape, own = scale) => g.op('QUANTIZE', [g.some(shape)], [], form(own));
      /** A filter and its bias. Only int8 has a scale for each channel. */
      const layer = (shape, axis) => {
        const scales = r.list(type === 'int8' ? shape[axis] : 1, () => near(0.003));
        const {values} = feedOf(r, shape, type, ...(type === 'int8' ? [-127, 127] : [0, 255]));
        const bias = {type: 'int32', scales: scales.map((each) => each * scale)};
        return [
          g.constant(values, shape, type === 'int8' ? {type, scales, axis} : form(scales[0])),
          g.constant(feedOf(r, [shape[axis]], 'int32', -9999, 9999).values, undefined, bias),
        ];
      };
      const like = (x) => ({...g.tensors[x]});
      return build({g, r, input, layer, form, near, like, out: form(near(0.025))});
    };
    agrees(`${name} in ${type}`, make, {rounds});
  }
}

quantized('CONV_2D', ({g, r, input, layer, out}) => {
  const [depth, groups] = [r.pick(1, 3, 8, 17), r.pick(1, 1, 2)];
  const filter = [groups * r.int(1, 20), r.int(1, 3), r.int(1, 3), depth];
  const options = [r.flip(), ...steps(r), r.pick(0, 1, 3), ...steps(r)];
  return g.op('CONV_2D', [input([2, 7, 19, groups * depth]), ...layer(filter, 0)], options, out);
});
quantized('DEPTHWISE_CONV_2D', ({g, r, input, layer, out}) => {
  const [depth, multiplier, size] = [r.pick(3, 8, 21), r.pick(1, 1, 2), r.pick(2, 3, 3, 5)];
  return g.op(
    'DEPTHWISE_CONV_2D',
    [input([1, 9, 21, depth]), ...layer([1, size, size, depth * multiplier], 3)],
    [r.flip(), ...steps(r), multiplier, r.pick(0, 3), 1, 1],
    out,
  );
});
quantized('FULLY_CONNECTED', ({g, r, input, layer, out}) =>
  g.op('FULLY_CONNECTED', [input([30, 37]), ...layer([41, 37], 0)], [r.int(0, 1)], out),
);
quantized('TRANSPOSE_CONV', ({g, r, input, layer, out}) => {
  const [sizes, strides, isValid] = [r.list(2, () => r.int(2, 5)), steps(r), r.flip()];
  const [filter, bias] = layer([5, ...sizes, 4], 0);
  const lengths = [5, 7].map((n, i) =>
    isValid ? (n - 1) * strides[i] + sizes[i] : n * strides[i],
  );
  return g.op(
    'TRANSPOSE_CONV',
    [g.ints([2, ...lengths, 5]), filter, input([2, 5, 7, 4]), bias],
    [isValid, ...strides.reverse()],
    out,
  );
});
for (const op of ['ADD', 'SUB', 'MUL']) {
  quantized(op, ({g, r, input, near, out}) => {
    const other = r.pick([3, 40, 50], [3, 40, 50], [3, 1, 50], [1]);
    return g.op(op, [input([3, 40, 50]), input(other, near(0.02))], [r.pick(0, 1, 3)], out);
  });
}
quantized('MEAN', ({g, r, input, form, near}) =>
  g.op(
    'MEAN',
    [input([2, r.int(2, 7), r.int(2, 7), 500]), g.ints([1, 2])],
    [r.flip()],
    form(near(0.005)),
  ),
);
for (const op of ['MAX_POOL_2D', 'AVERAGE_POOL_2D']) {
  quantized(op, ({g, r, input, like}) => {
    const x = input([2, 9, 8, 21]);
    return g.op(op, [x], [r.flip(), ...steps(r), r.int(2, 4), r.int(2, 4), r.int(0, 3)], like(x));
  });
}
quantized('RESIZE_BILINEAR', ({g, r, input, like}) => {
  const x = input([2, 6, 7, 19]);
  const size = g.ints([r.int(3, 20), r.int(3, 20)]);
  return g.op('RESIZE_BILINEAR', [x, size], [0, 0, ...r.pick([0, 0], [0, 1], [1, 0])], like(x));
});
for (const op of ['QUANTIZE', 'LEAKY_RELU', 'HARD_SWISH', 'RELU', 'RELU6']) {
  quantized(
    op,
    ({g, input, out}) => g.op(op, [input([2000])], op === 'LEAKY_RELU' ? [0.3] : [], out),
    3,
  );
}
quantized('QUANTIZE to the other type', ({g, input, out}) => {
  const [type, shift] = out.type === 'int8' ? ['uint8', 128] : ['int8', -128];
  return g.op('QUANTIZE', [input([2000])], [], {...out, type, zeros: [out.zeros[0] + shift]});
});
quantized('LOGISTIC, TANH and SOFTMAX', ({g, input, form}) => [
  g.op('LOGISTIC', [input([2000])], [], form(1 / 256, -128)),
  g.op('TANH', [input([2000])], [], form(1 / 128, 0)),
  g.op('SOFTMAX', [input([200, 10])], [1], form(1 / 256, -128)),
]);
quantized(
  'ops that move bytes and add zeros',
  ({g, input, like}) => {
    const x = input([1, 6, 6, 3]);
    return [
      g.op('PAD', [x, g.ints([0, 0, 1, 1, 1, 1, 0, 0], [4, 2])], [], like(x)),
      g.op('SPACE_TO_BATCH_ND', [x, g.ints([2, 2]), g.ints([1, 1, 2, 0], [2, 2])], [], like(x)),
      g.op('CONCATENATION', [x, x], [3, 0], like(x)),
      g.op('RESIZE_NEAREST_NEIGHBOR', [x, g.ints([9, 12])], [0, 0], like(x)),
    ];
  },
  2,
);

agrees('a model that takes and gives bytes', (g) => {
  const x = g.some([2, 9], 'uint8', 0, 255);
  Object.assign(g.tensors[x], {scales: [0.02], zeros: [100]});
  const signed = g.op('QUANTIZE', [x], [], {type: 'int8', scales: [0.02], zeros: [-28]});
  const unsigned = g.op('QUANTIZE', [signed], [], {type: 'uint8', scales: [0.02], zeros: [90]});
  return g.op('CAST', [unsigned], [], INT);
});
