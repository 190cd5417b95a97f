// Noise, as speech synthesis uses it. ONNX leaves the generator open.
import * as abi from '../../../generated/abi';
import {Operand} from '../../../native/operand';
import {checkedCount, TYPES} from '../../elements';
import {add, cast, mul} from '../../tensors';
import type {Node, Op} from '../node';

/** Returns what draws numbers above 0 and below 1. */
function generatorOf(node: Node): (shape: number[]) => Operand {
  const seed = node.float('seed', Math.random());
  let [state] = new Int32Array(new Float32Array([seed]).buffer);
  const next = () => {
    let bits = (state = (state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (((bits ^ (bits >>> 16)) >>> 9) + 0.5) / 2 ** 23;
  };
  return (shape) =>
    Operand.of(new Float32Array(checkedCount(shape, 'the result')).map(next), shape, 'float32');
}

const drawing = (isNormal: boolean, inputs: number): Op => [
  inputs,
  inputs,
  (node) => {
    const fixed = inputs === 0 ? (node.ints('shape') ?? node.absent('shape')) : undefined;
    const type = node.type('dtype') ?? node.inputType(0) ?? TYPES.float32;
    const offset = node.float(isNormal ? 'mean' : 'low', 0);
    const scale = isNormal ? node.float('scale', 1) : node.float('high', 1) - offset;
    const uniform = generatorOf(node);
    // The method of Box and Muller.
    const normal = (shape: number[]) =>
      mul(
        abi.unary(abi.UNARY_SQRT, mul(abi.unary(abi.UNARY_LOG, uniform(shape)), -2)),
        abi.unary(abi.UNARY_COS, mul(uniform(shape), 2 * Math.PI)),
      );
    node.types = [type];
    node.isRandom = true;
    return ([like]) =>
      cast(add(mul((isNormal ? normal : uniform)(fixed ?? like.shape), scale), offset), type.dtype);
  },
];

export const randomOps: Record<string, Op> = {
  RandomNormal: drawing(true, 0),
  RandomNormalLike: drawing(true, 1),
  RandomUniform: drawing(false, 0),
  RandomUniformLike: drawing(false, 1),
};
