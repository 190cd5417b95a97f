// Strings stay in JavaScript. They go through the numeric kernels as int32 numbers.
import {ANY} from '../dtypes';
import {type Inputs, type Kernel, kernel, listKernel, type Results, type Rules} from '../kernel';
import {bridge} from '../native/context';
import {Operand} from '../native/operand';

/** Each string is an object, and an engine that runs out of heap for those ends the program. */
export const MAX_STRINGS = 2 ** 24;

export function stringCount(count: number): number {
  if (count <= MAX_STRINGS) return count;
  throw new Error(`${count} strings are above the limit of ${MAX_STRINGS} for one result.`);
}

export const stringsOf = (x: Operand): Uint8Array[] => bridge.read(x) as Uint8Array[];
export const integersOf = (x: Operand): Int32Array => bridge.read(x) as Int32Array;

/** Numbers strings by their place in a list. 0 is the empty string. */
export class StringPool {
  private readonly strings: Uint8Array[] = [new Uint8Array(0)];

  add(string: Uint8Array): number {
    return this.strings.push(string) - 1;
  }

  /** Other dtypes pass unchanged. */
  encode(x: Operand): Operand {
    if (x.dtype !== 'string') return x;
    const numbers = Int32Array.from(stringsOf(x), (string) => this.add(string));
    return Operand.of(numbers, x.shape, 'int32');
  }

  decode(numbers: Operand): Operand {
    stringCount(numbers.size);
    const strings = Array.from(integersOf(numbers), (number) => this.strings[number]!);
    return Operand.of(strings, numbers.shape, 'string');
  }
}

/** Calls `move`, which only moves elements, on operands of one dtype that may be string. */
export function moved<T extends Operand[]>(
  operands: [...T],
  move: (...operands: T) => Operand,
): Operand {
  if (operands[0]!.dtype !== 'string') return move(...(operands as T));
  const pool = new StringPool();
  return pool.decode(move(...(operands.map((x) => pool.encode(x)) as T)));
}

/** A kernel that only moves the elements of its first input, which may therefore be strings. */
export function movingKernel<R extends Rules, Attrs>(
  name: string,
  rules: R,
  body: (inputs: Inputs<R>, attrs: Attrs) => Results,
): Kernel {
  const first = Object.keys(rules)[0]!;
  return kernel(name, rules, (inputs, attrs: Attrs) => {
    const x = inputs[first] as Operand;
    if (x.dtype !== 'string') return body(inputs, attrs);
    const pool = new StringPool();
    const results = body({...inputs, [first]: pool.encode(x)}, attrs);
    return Array.isArray(results) ? results.map((part) => pool.decode(part)) : pool.decode(results);
  });
}

/** As movingKernel, for a list of inputs. */
export function joiningKernel<Attrs>(
  name: string,
  body: (parts: [Operand, ...Operand[]], attrs: Attrs) => Results,
): Kernel {
  return listKernel(name, ANY, (parts, attrs: Attrs) => {
    if (parts[0].dtype !== 'string') return body(parts, attrs);
    const pool = new StringPool();
    return pool.decode(body(parts.map((x) => pool.encode(x)) as typeof parts, attrs) as Operand);
  });
}

/** Numbers the strings of all `operands` so that they compare as their bytes do. */
export function ranked<T extends Operand[]>(...operands: T): T {
  const keys = operands.map((x) =>
    stringsOf(x).map((bytes) => bytes.reduce((key, byte) => key + String.fromCharCode(byte), '')),
  );
  const ranks = new Map([...new Set(keys.flat())].sort().map((key, rank) => [key, rank]));
  return operands.map((x, i) =>
    Operand.of(
      Int32Array.from(keys[i]!, (key) => ranks.get(key)!),
      x.shape,
      'int32',
    ),
  ) as T;
}
