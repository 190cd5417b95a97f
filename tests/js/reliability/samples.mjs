// A valid call of every kernel, as plain data. Most are recorded from the ops of tfjs-core.
import {pattern, tf} from './support.mjs';

const ints = (values) => tf.tensor(values, undefined, 'int32');
const words = () => tf.tensor(['a b', '', 'c d e', 'f']);
const image = () => pattern([2, 6, 6, 4]);
const volume = () => pattern([1, 4, 4, 4, 2]);
const matrix = () => pattern([4, 6]);
const boxes = () => tf.abs(pattern([3, 4]));
const complex = () => tf.complex(matrix(), matrix());
const run = (name, inputs, attrs) => tf.engine().runKernel(name, inputs, attrs);

/** Runs the op, and the gradients of all its inputs. */
const trained = (op, ...inputs) => tf.grads(op)(inputs);

/** Runs an op that only moves elements, on numbers and on strings. */
const moving = (op) => [matrix(), tf.fill([4, 6], 'a')].map(op);

// prettier-ignore
const OPS = [
  () => trained((x, w) => tf.conv2d(x, w, [1, 2], 'same'), image(), pattern([3, 3, 4, 5])),
  () => trained((x, w) => tf.conv2d(x, w, 1, [[0, 0], [1, 2], [0, 1], [0, 0]]), image(), pattern([3, 2, 4, 5])),
  () => trained((x, w) => tf.depthwiseConv2d(x, w, 1, 1), image(), pattern([3, 3, 4, 2])),
  () => trained((x, w) => tf.conv3d(x, w, 1, 'same'), volume(), pattern([2, 2, 2, 2, 3])),
  () => trained((x, w) => tf.dilation2d(x, w, 1, 'same'), image(), pattern([2, 3, 4])),
  ...[tf.maxPool, tf.avgPool].flatMap((pool) => [
    () => trained((x) => pool(x, [2, 3], 2, 1, 'ceil'), image()),
    () => trained((x) => pool(x, 2, 1, [[0, 0], [1, 1], [0, 1], [0, 0]]), image()),
  ]),
  ...[tf.maxPool3d, tf.avgPool3d].map((pool) => () => trained((x) => pool(x, 2, 2, 'same'), volume())),
  () => tf.maxPoolWithArgmax(image(), 2, 2, 'valid', true),
  ...[[tf.fused.conv2d, 4], [tf.fused.depthwiseConv2d, 1]].map(([op, outputs]) => () =>
    op({x: image(), filter: pattern([3, 3, 4, outputs]), strides: 1, pad: 'same', bias: pattern([4]), activation: 'prelu', preluActivationWeights: pattern([4])})),
  () => tf.fused.matMul({a: matrix(), b: pattern([6, 3]), bias: pattern([3]), activation: 'leakyrelu', leakyreluAlpha: 0.5}),
  () => tf.matMul(matrix(), matrix(), false, true),
  () => tf.einsum('ij,kj->ik', matrix(), matrix()),

  ...[tf.image.resizeBilinear, tf.image.resizeNearestNeighbor].map((resize) => () => trained((x) => resize(x, [4, 9]), image())),
  () => tf.image.cropAndResize(image(), boxes(), ints([0, 1, 0]), [3, 2]),
  () => tf.image.transform(image(), pattern([1, 8]), 'bilinear', 'reflect', 0, [5, 4]),
  () => tf.image.rotateWithOffset(image(), 1, [1, 2, 3], [0.5, 0.5]),
  () => tf.image.flipLeftRight(image()),
  () => tf.image.nonMaxSuppression(boxes(), pattern([3]), 2, 0.5, -9),
  () => tf.image.nonMaxSuppressionPadded(boxes(), pattern([3]), 5, 0.5, -9, true),
  () => tf.image.nonMaxSuppressionWithScore(boxes(), pattern([3]), 2, 0.5, -9, 0.5),
  () => run('Draw', {image: tf.zeros([2, 3, 3])}, {canvas: {getContext: () => ({putImageData() {}})}, options: {imageOptions: {alpha: 1}}}),

  ...[tf.sum, tf.prod, tf.mean, tf.min, tf.max].map((reduce) => () => reduce(image(), [1, 3], true)),
  ...[tf.all, tf.any].map((reduce) => () => reduce(tf.greater(matrix(), 0), 1)),
  ...[tf.argMax, tf.argMin, tf.cumsum, tf.cumprod, tf.softmax, tf.topk, tf.unique].map((op) => () => op(matrix(), 1)),
  () => tf.unique(words()),
  () => tf.batchNorm(image(), pattern([4]), tf.ones([4]), pattern([4]), pattern([4]), 0.01),
  () => trained((x) => tf.localResponseNormalization(x, 2), image()),
  () => tf.searchSorted(tf.tensor([[1, 2, 4]]), pattern([1, 5]), 'right'),
  () => tf.multinomial(matrix(), 3, 7),
  () => [tf.fft, tf.ifft, tf.real, tf.imag, tf.abs].map((op) => op(complex())),

  () => [tf.fill([2, 3], 1.5), tf.range(0, 9, 2, 'int32'), tf.linspace(0, 1, 5), tf.oneHot(ints([0, 2]), 3)],
  () => tf.broadcastArgs(ints([2, 1]), ints([3])),
  () => [tf.leakyRelu(matrix()), tf.step(matrix(), 1), tf.clipByValue(matrix(), -1, 2), tf.cast(matrix(), 'int32')],
  () => [tf.prelu(matrix(), pattern([6])), tf.addN([matrix(), matrix()]), trained(tf.elu, matrix())],
  () => tf.equal(words(), words()),
  () => moving((x) => [
    tf.reshape(x, [2, -1, 3]), tf.expandDims(x, 1), run('Transpose', {x}, {perm: [1, 0]}), tf.tile(x, [2, 1]), tf.concat([x, x], 1), tf.stack([x, x], 1),
    tf.slice(x, [1, 2], [2, -1]), tf.stridedSlice(x, [0, 5], [3, 0], [2, -1]), tf.unstack(x, 1),
    [[1, -1, 2], 2].map((numOrSizeSplits) => run('SplitV', {x}, {numOrSizeSplits, axis: 1})),
    run('GatherV2', {x, indices: ints([[1], [0], [2], [5]])}, {axis: 1, batchDims: 1}), tf.gatherND(x, ints([[1, 2]])),
    run('PadV2', {x}, {paddings: [[1, 0], [2, 1]], constantValue: 0}),
    run('Select', {condition: tf.greater(matrix(), 0), t: x, e: x}),
  ]),
  () => [tf.reverse(matrix(), [1]), tf.mirrorPad(matrix(), [[1, 2], [0, 3]], 'reflect'), tf.diag(pattern([3]))],
  () => tf.depthToSpace(image(), 2),
  () => tf.batchToSpaceND(tf.spaceToBatchND(image(), [2, 2], [[1, 1], [0, 2]]), [2, 2], [[1, 1], [0, 2]]),
  () => tf.scatterND(ints([[1], [3]]), pattern([2, 6]), [4, 6]),
  () => tf.tensorScatterUpdate(matrix(), ints([[1, 2], [3, 0]]), pattern([2])),
  () => tf.sparseToDense(ints([[1, 2], [3, 0]]), pattern([2]), [4, 6], 1),
  () => tf.unsortedSegmentSum(matrix(), ints([0, 2, 2, 1]), 3),
  () => [tf.bincount(ints([1, 1, 3]), pattern([3]), 4), tf.denseBincount(ints([[1, 1], [3, 0]]), pattern([0]), 4, true)],

  () => tf.sparse.sparseFillEmptyRows(ints([[0, 1], [2, 0]]), pattern([2]), ints([4, 2]), 1),
  () => tf.sparse.sparseReshape(ints([[0, 1], [2, 0]]), ints([4, 2]), ints([2, -1])),
  ...[tf.sparse.sparseSegmentSum, tf.sparse.sparseSegmentMean].map((op) => () => op(matrix(), ints([0, 3, 1]), ints([0, 0, 2]))),
  () => tf.raggedGather([ints([0, 1, 4])], matrix(), ints([1, 0]), 1),
  () => tf.raggedRange(ints([0, 5]), ints([3, 9]), ints([1, 2])),
  () => tf.raggedTensorToTensor(ints([2, 3]), pattern([4]), tf.scalar(1), [ints([0, 1, 4])], ['ROW_SPLITS']),
  () => tf.raggedTensorToTensor(ints([-1, -1]), pattern([4]), tf.scalar(1), [ints(3), ints([0, 0, 2, 2])], ['FIRST_DIM_SIZE', 'VALUE_ROWIDS']),
  () => tf.string.stringSplit(words(), ' '),
  () => tf.string.stringNGrams(words(), ints([0, 1, 4]), '|', [1, 2], '<', '>', -1, true),
  () => tf.string.stringToHashBucketFast(words(), 7),
  () => tf.string.staticRegexReplace(words(), '[a-c]', 'x'),
];

/** A tensor apart from any backend. */
export class Plain {
  constructor(values, shape, dtype) {
    Object.assign(this, {values, shape, dtype});
  }

  static of(tensor) {
    return new Plain([...tensor.dataSync()], tensor.shape, tensor.dtype);
  }

  toTensor() {
    const {values, shape, dtype} = this;
    if (dtype !== 'complex64') return tf.tensor(values, shape, dtype);
    return tf.engine().makeTensor(Float32Array.from(values), shape, dtype);
  }
}

/** Copies lists and records, and replaces each instance of `Leaf` in them. */
export function mapLeaves(value, Leaf, replace) {
  if (value instanceof Leaf) return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, Leaf, replace));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapLeaves(item, Leaf, replace)]),
  );
}

/** Runs a sample, and returns its results as a list. It leaves its tensors to the caller's scope. */
export function call({name, inputs, attrs}) {
  const tensors = mapLeaves(inputs, Plain, (plain) => plain.toTensor());
  return [run(name, tensors, attrs)].flat();
}

/** The other kernels take one or two tensors and no attribute. */
function runElementwise(name) {
  const candidates = ['float32', 'bool', 'int32'].map((dtype) => tf.cast(matrix(), dtype));
  for (const inputs of candidates.flatMap((x) => [{x}, {a: x, b: x}])) {
    try {
      return run(name, inputs, {});
    } catch {
      continue;
    }
  }
  throw new Error(`No sample calls the kernel ${name}.`);
}

/** Returns `{name, inputs, attrs}` for at least one call of each registered kernel. */
export function recordSamples() {
  globalThis.ImageData ??= class {};
  const engine = tf.engine();
  const {runKernel} = engine;
  const samples = new Map();
  engine.runKernel = (name, inputs, attrs = {}) => {
    const results = runKernel.call(engine, name, inputs, attrs);
    const plain = mapLeaves(inputs, tf.Tensor, Plain.of);
    const kind = [name, Object.values(plain)[0]?.dtype, Object.values(attrs).map((a) => typeof a)];
    if (name === 'RaggedTensorToTensor') kind.push(attrs.rowPartitionTypes);
    if (!samples.has(String(kind))) samples.set(String(kind), {name, inputs: plain, attrs});
    return results;
  };
  try {
    for (const op of OPS) tf.tidy(() => void op());
    for (const {kernelName} of tf.getKernelsForBackend('wasm')) {
      if ([...samples.values()].some(({name}) => name === kernelName)) continue;
      tf.tidy(() => void runElementwise(kernelName));
    }
  } finally {
    delete engine.runKernel;
  }
  return [...samples.values()];
}

/** The results of a sample, apart from the backend. */
export function resultsOf(sample) {
  let results;
  tf.tidy(() => void (results = call(sample).map(Plain.of)));
  return results;
}
