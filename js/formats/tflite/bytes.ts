// Layers of bytes: exact integer sums, which are scaled straight to the steps of the result.
import * as abi from '../../generated/abi';
import type {Operand} from '../../native/operand';
import {pack, scaled, signedZero} from '../bytes';
import type {Run} from '../program';
import {along, clamp, div, integers, mul, tensorOf} from '../tensors';
import type {ByteOp, Node} from './node';

/** What each fused activation lets through, by its number. */
const RANGES = [
  [-Infinity, Infinity],
  [0, Infinity],
  [-1, 1],
  [0, 6],
];

type Sums = (steps: Operand, weights: Operand, zero: Operand) => Operand;

/** The op, if its weights have their outputs along `axis`, and `field` names a plain activation. */
export function byteOpOf(
  node: Node,
  rank: number,
  axis: number,
  field: number,
): ByteOp | undefined {
  const {byteOp} = node;
  const shape = byteOp?.bytes.shape;
  const suits = shape?.length === rank && byteOp?.weights.isBytes(axis, shape[axis]);
  return suits && RANGES[node.options.byte(field)] ? byteOp : undefined;
}

/** Input 1 becomes packed bytes, with their axes in `order`. */
export function packWeights(node: Node, {bytes, weights}: ByteOp, order: number[]): void {
  node.prepare(1, () => pack(bytes, order, integers(weights.zeros)), []);
}

/** Input 1 becomes its centred steps, as floats. These hold a depthwise layer's sums exactly. */
export function centreWeights(node: Node, {weights: {scales}}: ByteOp): void {
  node.prepare(1, ([w]) =>
    abi.unary(abi.UNARY_ROUND, div(w, along(tensorOf(scales, 'float32'), -1, w.rank))),
  );
}

/** The work of a layer whose input 2 is its bias, and whose activation is in `field`. */
export function byteLayer(node: Node, op: ByteOp, field: number, sums: Sums): Run {
  const {input, weights, result} = op;
  const [[step], [zero], [least, most]] = [result.scales, result.zeros, result.type.bounds!];
  const [low, high] = RANGES[node.options.byte(field)].map((end) =>
    Math.min(
      Math.max(Math.sign(end) * Math.round(Math.abs(end) / step), least - zero),
      most - zero,
    ),
  );
  op.useSteps();
  if (node.has(2)) node.prepare(2, ([bias]) => mul(bias, 1 / step));
  const factors = weights.scales.map((scale) => (input.scales[0] * scale) / step);
  node.prepare(3, () => tensorOf(factors, 'float32'), []);
  node.prepare(4, () => signedZero(input.type, integers(input.zeros)), []);
  return finishing(sums, low, high);
}

// Apart, so that it holds nothing of the file.
const finishing =
  (sums: Sums, low: number, high: number): Run =>
  ([x, w, bias, factor, zero]) =>
    abi.unary(abi.UNARY_ROUND, clamp(scaled(sums(x, w, zero), factor, bias), low, high));
