// Spoils one attribute or input of a sample.
import {mapLeaves, Plain} from './samples.mjs';

const INTEGERS = [0, 0, -1, -2, 1, 2, 7, 255, 2 ** 30, 2 ** 31 - 1, -(2 ** 31)];
const NUMBERS = [...INTEGERS, 0.5, -1.5, 2 ** 31, 2 ** 32 + 1, 1e300, NaN, Infinity, -Infinity];
const STRAYS = [undefined, null, true, '', '2', 'same', 'NCHW', 'string', 'constructor', [], {}];
const DTYPES = ['float32', 'int32', 'bool', 'complex64', 'string'];

/** Every place in a tree of lists and records, as `[parent, key]`. */
function placesIn(parent) {
  if (!Array.isArray(parent) && parent?.constructor !== Object) return [];
  return Object.keys(parent).flatMap((key) => [[parent, key], ...placesIn(parent[key])]);
}

function resized({values, dtype: from}, shape, dtype) {
  const length = shape.reduce((a, b) => a * b, dtype === 'complex64' ? 2 : 1);
  // An empty tensor with long axes may have lost its empty one.
  if (length > 10_000) return new Plain([], [0], dtype);
  const element = (_, i) => {
    const value = values[i % values.length] ?? 1;
    return dtype === 'string' ? String(value) : from === 'string' ? i % 3 : value;
  };
  return new Plain(Array.from({length}, element), shape, dtype);
}

/** `below(n)` gives a random integer. */
export function damaged(sample, below) {
  const pick = (choices) => choices[below(choices.length)];
  const oneOf = (...ways) => pick(ways)();

  const spoilTensor = (plain) => {
    const {values, shape, dtype} = plain;
    const reshaped = (sizes) => resized(plain, sizes, dtype);
    const axis = below(shape.length);
    const withElement = () => {
      if (dtype === 'string' || values.length === 0) return reshaped([0]);
      const element = pick(dtype === 'int32' ? INTEGERS : NUMBERS);
      return new Plain(values.with(below(values.length), element), shape, dtype);
    };
    return oneOf(
      () => reshaped(shape.toSpliced(axis, 1, 0)),
      () => reshaped(shape.toSpliced(axis, 1, pick([1, 2, 3, 7]))),
      () => reshaped(shape.toSpliced(axis, 1)),
      () => reshaped(shape.toSpliced(axis, 0, pick([1, 2]))),
      () => reshaped(pick([[], [0], [0, 2 ** 21, 200], shape.map(() => 0), Array(16).fill(1)])),
      () => resized(plain, shape, pick(DTYPES)),
      withElement,
      withElement,
      () => pick([undefined, null]),
    );
  };
  const spoilList = (list) =>
    oneOf(
      () => list.slice(1),
      () => [...list, list.at(-1)],
      () => Array(pick([17, 600])).fill(list[0]),
      () => (list[0] instanceof Plain ? [] : list.map(() => pick(NUMBERS))),
      // Sizes whose product wraps to 0 or below.
      () =>
        Array(Math.max(list.length, 2)).fill(
          list[0] instanceof Plain ? list[0] : pick([46341, 65536]),
        ),
    );
  const spoilAttribute = (value) => {
    if (below(4) === 0)
      return oneOf(
        () => structuredClone(pick(STRAYS)),
        () => [value, value],
      );
    return Array.isArray(value) && below(4) > 0 ? spoilList(value) : pick(NUMBERS);
  };

  const copy = mapLeaves(sample, Plain, (plain) => plain);
  do {
    const inputs = placesIn(copy.inputs);
    const attrs = placesIn(copy.attrs);
    const isInput = attrs.length === 0 || (inputs.length > 0 && below(2) === 0);
    const [parent, key] = pick(isInput ? inputs : attrs) ?? [];
    const value = parent?.[key];
    if (!isInput) parent[key] = spoilAttribute(value);
    else if (value instanceof Plain) parent[key] = spoilTensor(value);
    else if (Array.isArray(value)) parent[key] = spoilList(value);
  } while (below(3) === 0);
  return copy;
}
