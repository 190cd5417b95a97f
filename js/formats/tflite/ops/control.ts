import {MOST_ITERATIONS} from '../../program';
import {fail, numberOf} from '../../tensors';
import type {Node, Op} from '../node';

const graphsOf = (node: Node) => [0, 1].map((field) => node.graph(node.options.int(field)));

export const controlOps: Record<string, Op> = {
  IF: [
    1,
    Infinity,
    (node) => {
      const [yes, no] = graphsOf(node);
      return ([condition, ...inputs], scope) => scope.call(numberOf(condition) ? yes : no, inputs);
    },
    'moves',
  ],
  WHILE: [
    1,
    Infinity,
    (node) => {
      const [test, body] = graphsOf(node);
      return (first, scope) => {
        let state = first.map((x) => scope.keep(x));
        for (let i = 0; i < MOST_ITERATIONS; i++) {
          const verdict = scope.call(test, state);
          if (!numberOf(verdict[0])) return state;
          const next = scope.call(body, state);
          scope.drop([...verdict, ...state]);
          state = next;
        }
        fail(`it runs past the limit of ${MOST_ITERATIONS} iterations.`);
      };
    },
    'moves',
  ],
};
