// Finds the products whose weights can stay bytes, and gives them the inputs that they then need.
import * as abi from '../../generated/abi';
import type {Operand} from '../../native/operand';
import {isByte, pack, signedZero} from '../bytes';
import type {ElementType} from '../elements';
import {NONE, type Run} from '../program';
import {cast, mul, product, reshape, sub} from '../tensors';
import type {Node} from './node';

/** The slots of some integers and their zero point, and maybe of their `centred` floats. */
export interface Quantized {
  readonly stored: number;
  readonly zero: number;
  readonly steps?: number;
}

export interface ByteLayer {
  /** The centred input, its zero point and the packed weights. */
  readonly slots: [number, number, number];
  /** [...window, inputs, outputs] */
  readonly shape: number[];
}

/** The floats that QuantizeLinear had on its way to these integers, if it had that zero point. */
export function knownSteps(node: Node, {stored, zero}: Quantized): number | undefined {
  const {centred} = node.factsOf(stored);
  return centred?.zero === zero ? centred.steps : undefined;
}

const sizeOf = (node: Node, slot: number): number | undefined => {
  const {constant} = node.factsOf(slot);
  return slot === NONE ? 1 : constant && product(constant.shape);
};

/** `orderFor` takes the axes of weights of some rank to those of `shape`, if they suit. */
export function byteLayer(
  node: Node,
  x: Quantized,
  w: Quantized,
  orderFor: (rank: number) => number[] | undefined,
): ByteLayer | undefined {
  const [bytes, type] = [node.factsOf(w.stored).constant?.bytes, node.typeOf(x.stored)];
  const order = bytes && orderFor(bytes.shape.length);
  if (!order || !isByte(type) || !(x.zero === NONE || node.factsOf(x.zero).isScalar)) return;
  const shape = order.map((axis) => bytes.shape[axis]);
  if (![1, shape.at(-1)].includes(sizeOf(node, w.zero))) return;
  const packed = node.derive([w.zero], ([zeros]) => pack(bytes, order, zeros));
  const {unrounded} = node.factsOf(x.stored);
  if (unrounded?.zero === x.zero)
    return {slots: [unrounded.ratios, unrounded.signed, packed], shape};
  const steps = x.steps ?? knownSteps(node, x) ?? node.derive([x.stored, x.zero], centre);
  return {slots: [steps, node.derive([x.zero], signing(type)), packed], shape};
}

// A closure within byteLayer would keep the file alive.
const centre: Run = ([x, zero]) => (zero ? sub(x, reshape(zero, [])) : x);
const signing =
  (type: ElementType | undefined): Run =>
  ([zero]) =>
    signedZero(type, zero);

/**
 * For a float op whose first two inputs come from DequantizeLinear: their integers, and the slot of
 * the factor for their sums. The weights' outputs lie along `axis`.
 */
export function dequantizedInputs(node: Node, axis: number) {
  const [x, w] = [0, 1].map((i) => node.factsOf(node.inputs[i]).dequantized);
  const constant = w && node.factsOf(w.stored).constant;
  if (!x || !w || !constant?.bytes || !isByte(node.typeOf(x.stored))) return;
  const rank = constant.shape.length;
  const isByOutput =
    (w.axis + rank) % rank === axis && sizeOf(node, w.scale) === constant.shape[axis];
  if (!node.factsOf(x.scale).isScalar || !(sizeOf(node, w.scale) === 1 || isByOutput)) return;
  if (sizeOf(node, w.zero) !== 1 && !isByOutput) return;
  const factor = node.derive([x.scale, w.scale], ([a, b]) =>
    mul(reshape(a, []), reshape(b, b.size === 1 ? [] : [-1])),
  );
  return {x, w, factor};
}

export const matrixOrder = (rank: number) => (rank === 2 ? [0, 1] : undefined);

/** What multiplies a layer's `slots`. It holds nothing of the file. */
export const multiplying =
  ({shape: [, columns]}: ByteLayer) =>
  ([steps, zero, packed]: Operand[]): Operand =>
    abi.byteMatmul(steps, zero, packed, columns);

/**
 * If a MatMul or Gemm is of dequantized bytes, this gives it other inputs, with its third last.
 * Returns what multiplies them.
 */
export function dequantizedProduct(node: Node, isTransposed: boolean) {
  const inputs = dequantizedInputs(node, isTransposed ? 0 : 1);
  const orderFor = (rank: number) =>
    isTransposed ? matrixOrder(rank)?.reverse() : matrixOrder(rank);
  const layer = inputs && byteLayer(node, inputs.x, inputs.w, orderFor);
  if (!layer) return;
  node.reads(...layer.slots, inputs.factor, node.inputs[2] ?? NONE);
  return scaling(multiplying(layer));
}

const scaling = (multiply: (inputs: Operand[]) => Operand) => (inputs: Operand[]) =>
  mul(cast(multiply(inputs), 'float32'), inputs[3]);
