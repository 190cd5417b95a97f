import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {NONE, type Run} from '../../program';
import {
  add,
  concat,
  fail,
  integers,
  moveAxis,
  sliceAxis,
  split,
  squeeze,
  stack,
  tensorOf,
  upTo,
} from '../../tensors';
import type {Node, Op} from '../node';

const FUNCTIONS = new Map([
  ['sigmoid', abi.UNARY_SIGMOID],
  ['tanh', abi.UNARY_TANH],
  ['relu', abi.UNARY_RELU],
  ['softplus', abi.UNARY_SOFTPLUS],
]);

const [W, R, B, P] = [1, 2, 3, 7];

function define(node: Node, cell: number, defaults: string[]): Run {
  const directions = node.choice('direction', {
    forward: [false],
    reverse: [true],
    bidirectional: [false, true],
  });
  const names = node.strings('activations') ?? directions.flatMap(() => defaults);
  if (names.length < directions.length * defaults.length)
    fail(`${node.label} names too few activations.`);
  const functions = names.map(
    (name) => FUNCTIONS.get(name.toLowerCase()) ?? (node.lack(`the activation ${name}`), 0),
  );
  // None of those functions has a parameter.
  node.floats('activation_alpha');
  node.floats('activation_beta');
  const [units, clip, isBatchFirst] = [
    node.int('hidden_size', 0),
    node.float('clip', Infinity),
    node.flag('layout'),
  ];
  const isLstm = cell === abi.CELL_LSTM;
  const isGru = !isLstm && cell !== abi.CELL_PLAIN;

  // Each direction's own weights, bias and extra, as four more inputs.
  const first = node.inputs.length;
  directions.forEach((_, d) => {
    const own = (x: Operand) => squeeze(sliceAxis(x, 0, d, 1), [0]);
    const halves = (bias: Operand) => split(own(bias), 0, [bias.shape[1] / 2, bias.shape[1] / 2]);
    const at = first + 4 * d;
    node.inputs.push(NONE, NONE, NONE, NONE);
    node.prepare(at, ([w]) => own(w), [W]);
    node.prepare(at + 1, ([r]) => own(r), [R]);
    if (isLstm && node.inputs[P] !== NONE) node.prepare(at + 3, ([p]) => own(p), [P]);
    if (node.inputs[B] === NONE) return;
    node.prepare(
      at + 2,
      ([bias]) => {
        const [ofInput, ofState] = halves(bias);
        const third = ofState.size / 3;
        return add(
          ofInput,
          isGru ? abi.pad(sliceAxis(ofState, 0, 0, 2 * third), [0, third], 0) : ofState,
        );
      },
      [B],
    );
    if (isGru)
      node.prepare(
        at + 3,
        ([bias]) => sliceAxis(own(bias), 0, (5 * bias.shape[1]) / 6, bias.shape[1] / 6),
        [B],
      );
  });
  for (const index of isLstm ? [W, R, B, P] : [W, R, B]) node.inputs[index] = NONE;

  const swapped = (x: Operand) => (isBatchFirst ? moveAxis(x, 0, 1) : x);
  return (inputs) => {
    const [given, , , , lengths] = inputs;
    const x = swapped(given);
    const results = directions.map((isReverse, d) => {
      const [w, r, bias, extra] = inputs.slice(first + 4 * d);
      if (x.rank !== 3 || (units !== 0 && units !== r.shape[1]))
        fail(`X, R and hidden_size do not fit each other.`);
      const sums = abi.matmul(x, w, false, true);
      const states = inputs
        .slice(5, isLstm ? 7 : 6)
        .map((state) =>
          state
            ? sliceAxis(swapped(state), 0, d, 1)
            : abi.fill('float32', [1, x.shape[1], r.shape[1]], 0),
        );
      const [f, g = f, k = f] = functions.slice(d * defaults.length, (d + 1) * defaults.length);
      return abi.recurrent(
        cell,
        bias ? add(sums, bias) : sums,
        r,
        concat(states, 0),
        extra ?? tensorOf([], 'float32'),
        lengths ?? integers([]),
        isReverse,
        f,
        g,
        k,
        clip,
        Infinity,
      );
    });
    const sequence = stack(
      results.map(([y]) => y),
      1,
    );
    const last = upTo(isLstm ? 2 : 1).map((i) =>
      swapped(
        concat(
          results.map(([, state]) => sliceAxis(state, 0, i, 1)),
          0,
        ),
      ),
    );
    return [isBatchFirst ? moveAxis(sequence, 2, 0) : sequence, ...last];
  };
}

export const recurrentOps: Record<string, Op> = {
  RNN: [3, 6, (node) => define(node, abi.CELL_PLAIN, ['Tanh'])],
  GRU: [
    3,
    6,
    (node) =>
      define(node, node.flag('linear_before_reset') ? abi.CELL_GRU_LATE_RESET : abi.CELL_GRU, [
        'Sigmoid',
        'Tanh',
      ]),
  ],
  LSTM: [
    3,
    8,
    (node) => {
      if (node.flag('input_forget')) node.lack('input_forget');
      return define(node, abi.CELL_LSTM, ['Sigmoid', 'Tanh', 'Tanh']);
    },
  ],
};
