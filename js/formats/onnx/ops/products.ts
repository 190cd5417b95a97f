import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {calculate} from '../../integers';
import {add, broadcastTo, fail, mul, reshape, squeeze, upTo} from '../../tensors';
import {dequantizedProduct} from '../bytes';
import type {Op} from '../node';

/** As in NumPy, a vector counts as one row or one column. */
export function matmul(
  a: Operand,
  b: Operand,
  multiply = (x: Operand, y: Operand) => abi.matmul(x, y, false, false),
): Operand {
  const y = multiply(
    a.rank === 1 ? reshape(a, [1, a.size]) : a,
    b.rank === 1 ? reshape(b, [b.size, 1]) : b,
  );
  return squeeze(y, [...(a.rank === 1 ? [-2] : []), ...(b.rank === 1 ? [-1] : [])]);
}

function einsum(equation: string, operands: Operand[]): Operand {
  const [left, right] = equation.split('->');
  const terms = left.split(',');
  if (terms.length !== operands.length)
    fail(`'${equation}' is not for ${operands.length} operands.`);
  // The axes under an ellipsis have the labels below 0, counted from the last.
  const labelsOf = (term: string, hidden: number) =>
    [...term.replace('...', '.')].flatMap((letter) =>
      letter === '.' ? upTo(hidden).map((i) => i - hidden) : letter.charCodeAt(0),
    );
  const labels = terms.map((term, i) =>
    labelsOf(term, Math.max(operands[i].rank - term.replace('...', '').length, 0)),
  );
  const all = labels.flat();
  const once = all.filter((label) => label > 0 && all.indexOf(label) === all.lastIndexOf(label));
  const implied = `...${String.fromCharCode(...once.sort((a, b) => a - b))}`;

  const sizes = new Map<number, number>();
  labels.forEach((own, i) => {
    if (own.length !== operands[i].rank)
      fail(`'${terms[i]}' does not fit [${operands[i].shape.join()}].`);
    own.forEach(
      (label, axis) => (sizes.get(label) ?? 1) === 1 && sizes.set(label, operands[i].shape[axis]),
    );
  });
  const widened = operands.map((x, i) =>
    broadcastTo(
      x,
      labels[i].map((label) => sizes.get(label)!),
    ),
  );
  return abi.einsum(widened, all, labelsOf(right ?? implied, -Math.min(0, ...all)));
}

export const productOps: Record<string, Op> = {
  MatMul: [
    2,
    2,
    (node) => {
      const type = node.inputType(0);
      return (
        dequantizedProduct(node, false) ??
        ((inputs) => calculate(type, inputs, (a, b) => matmul(a, b)))
      );
    },
  ],
  Gemm: [
    2,
    3,
    (node) => {
      const [alpha, beta] = [node.float('alpha', 1), node.float('beta', 1)];
      const [transposesA, transposesB] = [node.flag('transA'), node.flag('transB')];
      const scaled = (x: Operand, factor: number) => (factor === 1 ? x : mul(x, factor));
      const multiply =
        (transposesA ? undefined : dequantizedProduct(node, transposesB)) ??
        (([a, b]: Operand[]) => abi.matmul(a, b, transposesA, transposesB));
      return (inputs) => {
        const [y, c] = [scaled(multiply(inputs), alpha), inputs.at(-1)];
        return c && beta !== 0 ? add(y, scaled(c, beta)) : y;
      };
    },
  ],
  Einsum: [
    1,
    Infinity,
    (node) => {
      const equation = node.string('equation').replace(/\s/g, '');
      const term = String.raw`[a-zA-Z]*(\.\.\.[a-zA-Z]*)?`;
      if (
        equation.length > 4096 ||
        !new RegExp(`^${term}(,${term})*(->${term})?$`).test(equation)
      ) {
        fail(`${node.label}: '${equation.slice(0, 80)}' is no equation.`);
      }
      return (operands) => einsum(equation, operands);
    },
  ],
};
