// Language models use these to score a text.
import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {logSoftmax} from '../../composites';
import {
  alongLast,
  compare,
  div,
  gather,
  mul,
  reduce,
  select,
  squeeze,
  unsqueeze,
} from '../../tensors';
import type {Node, Op} from '../node';

const total = (x: Operand) => reduce(abi.REDUCE_SUM, x, undefined, false);

/** Returns the loss, given the logarithms of the probabilities. */
function lossOf(node: Node): (logs: Operand, labels: Operand, weights?: Operand) => Operand {
  const ignored = node.has('ignore_index') ? node.int('ignore_index') : undefined;
  const combine = node.choice<(losses: Operand, shares: Operand) => Operand>('reduction', {
    mean: (losses, shares) => div(total(losses), total(shares)),
    sum: total,
    none: (losses) => losses,
  });
  return (logs, given, weights) => {
    const counts =
      ignored === undefined
        ? abi.fill('bool', given.shape, 1)
        : compare(abi.BINARY_NOT_EQUAL)(given, ignored);
    const labels = select(counts, given, 0);
    const shares = select(
      counts,
      weights ? gather(weights, labels, 0) : abi.fill('float32', [], 1),
      0,
    );
    const picked = squeeze(abi.gatherElements(logs, unsqueeze(labels, [1]), 1), [1]);
    return combine(select(counts, mul(abi.unary(abi.UNARY_NEG, picked), shares), 0), shares);
  };
}

export const lossOps: Record<string, Op> = {
  NegativeLogLikelihoodLoss: [
    2,
    3,
    (node) => {
      const loss = lossOf(node);
      return ([logs, labels, weights]) => loss(logs, labels, weights);
    },
  ],
  SoftmaxCrossEntropyLoss: [
    2,
    3,
    (node) => {
      const loss = lossOf(node);
      return ([scores, labels, weights]) => {
        const logs = alongLast(scores, 1, logSoftmax);
        return [loss(logs, labels, weights), logs];
      };
    },
  ],
};
