import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {MOST_ITERATIONS, NONE, type Run, type Scope} from '../../program';
import {
  axisOf,
  fail,
  integers,
  numberOf,
  sliceAxis,
  squeeze,
  stack,
  tensorOf,
  upTo,
} from '../../tensors';
import type {Node, Op} from '../node';

/** What each iteration gave for one output, along a new axis. */
const stacked = (node: Node, output: number, parts: Operand[], axis: number): Operand =>
  parts.length > 0 ? stack(parts, axis) : abi.fill(node.types[output]?.dtype ?? 'float32', [0], 0);

function defineLoop(node: Node): Run {
  const body = node.graph('body');
  const carried = node.inputs.length - 2;
  if (body.outputs.length <= carried) fail(`${node.label}: its body has too few outputs.`);
  node.types = node.outputTypesOf(body).slice(1);
  return ([trips, condition, ...first], scope) => {
    const count = trips ? numberOf(trips) : Infinity;
    const scans = body.outputs.slice(1 + carried).map((): Operand[] => []);
    let state = [condition ?? tensorOf([1], 'bool', []), ...first].map((x) => scope.keep(x));
    for (let i = 0; i < count && numberOf(state[0]); i++) {
      if (i === MOST_ITERATIONS) fail(`it runs past the limit of ${MOST_ITERATIONS} iterations.`);
      const outputs = scope.call(body, [integers([i], []), ...state]);
      scope.drop(state);
      state = outputs.splice(0, 1 + carried);
      scans.forEach((parts, k) => parts.push(outputs[k]));
    }
    return [...state.slice(1), ...scans.map((parts, k) => stacked(node, carried + k, parts, 0))];
  };
}

function defineScan(node: Node): Run {
  const [body, scanned] = [node.graph('body'), node.int('num_scan_inputs')];
  const isBatched = node.opset < 9;
  if (isBatched && node.inputs.shift() !== NONE) node.lack('sequence_lens');
  const names = [
    'scan_input_axes',
    isBatched ? 'directions' : 'scan_input_directions',
    'scan_output_axes',
    'scan_output_directions',
  ];
  const [inAxes, inBackwards, outAxes, outBackwards] = names.map((name) => node.ints(name) ?? []);
  const carried = node.inputs.length - scanned;
  if (scanned < 1 || carried < 0) fail(`${node.label}: num_scan_inputs is ${scanned}.`);
  node.types = node.outputTypesOf(body);
  const scan = (inputs: Operand[], scope: Scope) => {
    const sequences = inputs.slice(carried);
    const lengths = sequences.map((x, k) => x.shape[axisOf(inAxes[k] ?? 0, x.rank)]);
    if (new Set(lengths).size > 1) fail(`its inputs have the lengths ${lengths.join(', ')}.`);
    if (lengths[0] > MOST_ITERATIONS)
      fail(`it runs past the limit of ${MOST_ITERATIONS} iterations.`);
    const scans = body.outputs.slice(carried).map((): Operand[] => []);
    let state = inputs.slice(0, carried).map((x) => scope.keep(x));
    for (let i = 0; i < lengths[0]; i++) {
      const slices = sequences.map((x, k) =>
        squeeze(sliceAxis(x, inAxes[k] ?? 0, inBackwards[k] ? lengths[0] - 1 - i : i, 1), [
          inAxes[k] ?? 0,
        ]),
      );
      const outputs = scope.call(body, [...state, ...slices]);
      scope.drop(state);
      state = outputs.splice(0, carried);
      scans.forEach((parts, k) => parts.push(outputs[k]));
    }
    return [
      ...state,
      ...scans.map((parts, k) =>
        stacked(node, carried + k, outBackwards[k] ? parts.reverse() : parts, outAxes[k] ?? 0),
      ),
    ];
  };
  if (!isBatched) return scan;
  return (inputs, scope) => {
    const rows = upTo(inputs[0].shape[0]).map((row) =>
      scan(
        inputs.map((x) => scope.keep(squeeze(sliceAxis(x, 0, row, 1), [0]))),
        scope,
      ).map((y) => scope.keep(y)),
    );
    return body.outputs.map((_, k) =>
      stacked(
        node,
        k,
        rows.map((outputs) => outputs[k]),
        0,
      ),
    );
  };
}

export const controlOps: Record<string, Op> = {
  If: [
    1,
    1,
    (node) => {
      const [yes, no] = [node.graph('then_branch'), node.graph('else_branch')];
      node.types = node.outputTypesOf(yes);
      return ([condition], scope) => scope.call(numberOf(condition) ? yes : no, []);
    },
  ],
  Loop: [0, Infinity, defineLoop],
  Scan: [0, Infinity, defineScan],
};
