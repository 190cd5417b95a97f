// MobileNetV2 and ResNet-18 with random int8 weights, as static quantization leaves them.
import {OnnxGraph} from '../../scripts/lib/onnx-file.mjs';
import {TFLiteGraph} from '../../scripts/lib/tflite-file.mjs';
import {randomValues} from '../workloads/workload.mjs';

/** The scale and the int8 zero point of rectified activations, and of others. */
const RECTIFIED = {scale: Math.fround(6 / 255), zero: -128};
const LINEAR = {scale: 0.0625, zero: 0};

/** @typedef {{id: any, side: number, channels: number, scale: number, zero: number}} Image */
/** @typedef {{size: number, stride?: number, channels: number, isDepthwise?: boolean, isLinear?: boolean}} Layer */

/**
 * What a format writes. Each gets the result's description, and returns its id.
 * @typedef {object} Writer
 * @property {(y: Image) => any} input
 * @property {(x: Image, y: Image, layer: Required<Layer>, parameters: Parameters) => any} convolve
 * @property {(a: Image, b: Image, y: Image) => any} add
 * @property {(x: Image, y: Image) => any} average
 * @property {(x: Image) => Buffer} finish
 */

/** @typedef {{weights: Float32Array, scales: number[], bias: Float32Array}} Parameters */

class Builder {
  seed = 0;

  /** @param {Writer} writer */
  constructor(writer) {
    this.writer = writer;
  }

  /** @type {(form: Omit<Image, 'id'>, write: (y: Image) => any) => Image} */
  image = (form, write) => ({...form, id: write({...form, id: undefined})});

  input = () => this.image({side: 224, channels: 3, ...RECTIFIED}, this.writer.input);

  /**
   * @param {Image} x
   * @param {Layer} options
   */
  convolve(x, options) {
    const layer = {stride: 1, isDepthwise: false, isLinear: false, ...options};
    const {size, stride, channels, isDepthwise, isLinear} = layer;
    const terms = size * size * (isDepthwise ? 1 : x.channels);
    // These keep the activations about as large from layer to layer.
    const reach = Math.sqrt((isLinear ? 2 : 6) / terms) / 127;
    const parameters = {
      weights: randomValues([terms, channels], this.seed++, -127, 127),
      scales: Array.from(randomValues([channels], this.seed++, 0.8 * reach, 1.2 * reach)),
      bias: randomValues([channels], this.seed++, -0.2 / reach / x.scale, 0.2 / reach / x.scale),
    };
    const form = {side: x.side / stride, channels, ...(isLinear ? LINEAR : RECTIFIED)};
    return this.image(form, (y) => this.writer.convolve(x, y, layer, parameters));
  }

  /** @type {(a: Image, b: Image, form: typeof LINEAR) => Image} */
  add = (a, b, form) => this.image({...b, ...form}, (y) => this.writer.add(a, b, y));

  /** @param {Image} x */
  classify(x) {
    const mean = this.image({...x, side: 1}, (y) => this.writer.average(x, y));
    return this.writer.finish(this.convolve(mean, {size: 1, channels: 1000, isLinear: true}));
  }
}

/** @param {Writer} writer */
export function mobileNet(writer) {
  const net = new Builder(writer);
  let x = net.convolve(net.input(), {size: 3, stride: 2, channels: 32});
  // prettier-ignore
  const stages = [[16, 1, 1], [24, 2, 2], [32, 3, 2], [64, 4, 2], [96, 3, 1], [160, 3, 2], [320, 1, 1]];
  for (const [channels, blocks, firstStride] of stages) {
    for (let block = 0; block < blocks; block++) {
      const stride = block === 0 ? firstStride : 1;
      let y = channels === 16 ? x : net.convolve(x, {size: 1, channels: 6 * x.channels});
      y = net.convolve(y, {size: 3, stride, channels: y.channels, isDepthwise: true});
      y = net.convolve(y, {size: 1, channels, isLinear: true});
      x = block === 0 ? y : net.add(x, y, LINEAR);
    }
  }
  return net.classify(net.convolve(x, {size: 1, channels: 1280}));
}

/**
 * With a strided convolution in place of the pooling.
 * @param {Writer} writer
 */
export function resNet(writer) {
  const net = new Builder(writer);
  let x = net.convolve(net.input(), {size: 7, stride: 2, channels: 64});
  for (const channels of [64, 128, 256, 512]) {
    for (const stride of [2, 1]) {
      const first = net.convolve(x, {size: 3, stride, channels});
      const skip = stride === 1 ? x : net.convolve(x, {size: 1, stride, channels, isLinear: true});
      x = net.add(skip, net.convolve(first, {size: 3, channels, isLinear: true}), RECTIFIED);
    }
  }
  return net.classify(x);
}

/** @returns {Writer} */
export function asTFLite() {
  const g = /** @type {any} */ (new TFLiteGraph());
  const shapeOf = (/** @type {Image} */ {side, channels}) => [1, side, side, channels];
  const formOf = (/** @type {Image} */ y) => ({
    type: 'int8',
    shape: shapeOf(y),
    scales: [y.scale],
    zeros: [y.zero],
  });
  const activationOf = (/** @type {Image} */ y) => (y.zero === RECTIFIED.zero ? 3 : 0);
  return {
    input: (y) => g.op('QUANTIZE', [g.input(shapeOf(y))], [], formOf(y)),
    convolve(x, y, {size, stride, channels, isDepthwise}, {weights, scales, bias}) {
      const shape = isDepthwise ? [1, size, size, channels] : [channels, size, size, x.channels];
      const inputs = [
        x.id,
        g.constant(weights, shape, {type: 'int8', scales, axis: isDepthwise ? 3 : 0}),
        g.constant(bias, [channels], {type: 'int32', scales: scales.map((s) => s * x.scale)}),
      ];
      const options = [0, stride, stride, ...(isDepthwise ? [1] : []), activationOf(y), 1, 1];
      return g.op(isDepthwise ? 'DEPTHWISE_CONV_2D' : 'CONV_2D', inputs, options, formOf(y));
    },
    add: (a, b, y) => g.op('ADD', [a.id, b.id], [activationOf(y)], formOf(y)),
    average: (x, y) => g.op('MEAN', [x.id, g.ints([1, 2])], [true], formOf(y)),
    finish: (x) => g.output(g.op('DEQUANTIZE', [x.id], [], {shape: shapeOf(x)})).encode(),
  };
}

/**
 * With QuantizeLinear and DequantizeLinear around float ops, and activations in uint8.
 * @returns {Writer}
 */
export function asOnnx() {
  const g = new OnnxGraph();
  /** @type {(real: string, y: Image) => string} */
  const rounded = (real, y) => {
    const form = [g.scalar(y.scale), g.scalar(y.zero + 128, 'uint8')];
    return g.op('DequantizeLinear', [g.op('QuantizeLinear', [real, ...form]), ...form]);
  };
  /** @type {(values: Float32Array, shape: number[], type: string, scales: number[]) => string} */
  const constant = (values, shape, type, scales) => {
    const form = [g.constant(scales), g.constant(Array(scales.length).fill(0), undefined, type)];
    return g.op('DequantizeLinear', [g.constant(values, shape, type), ...form], {axis: 0});
  };
  return {
    input: (y) => rounded(g.input([1, y.channels, y.side, y.side]), y),
    convolve(x, y, {size, stride, channels, isDepthwise}, {weights, scales, bias}) {
      const inputs = [
        x.id,
        constant(weights, [channels, isDepthwise ? 1 : x.channels, size, size], 'int8', scales),
        constant(
          bias,
          [channels],
          'int32',
          scales.map((s) => s * x.scale),
        ),
      ];
      const attributes = {
        group: isDepthwise ? channels : 1,
        kernel_shape: [size, size],
        strides: [stride, stride],
        pads: Array(4).fill(size >> 1),
      };
      return rounded(g.op('Conv', inputs, attributes), y);
    },
    add: (a, b, y) => rounded(g.op('Add', [a.id, b.id]), y),
    average: (x, y) => rounded(g.op('GlobalAveragePool', [x.id]), y),
    finish: (x) => g.output(x.id).encode(17),
  };
}
