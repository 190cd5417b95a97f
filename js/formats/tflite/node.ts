// One operator, as an op's definition sees it while the model loads.
import type {Bytes} from '../bytes';
import type {ElementType} from '../elements';
import type {Graph, Run} from '../program';
import type {Form} from './form';
import type {Table} from './table';

/** An op of bytes: its input and its result have one scale each, and its weights are constants. */
export interface ByteOp {
  readonly input: Form;
  readonly inputShape: number[];
  readonly weights: Form;
  readonly bytes: Bytes;
  readonly result: Form;
  /** Makes input 0 and the result centred steps, in place of the floats that they stand for. */
  useSteps(): void;
}

export interface Node {
  /** Its fields are in the order of the op's options in schema.fbs. */
  readonly options: Pick<Table, 'byte' | 'flag' | 'int' | 'float' | 'ints'>;
  readonly customOptions: Uint8Array;
  readonly outputTypes: ElementType[];
  /** If the op is one, with its weights at input 1. */
  readonly byteOp: ByteOp | undefined;
  /** For an op that `moves` elements but also clamps them, and so cannot take steps for floats. */
  needsFloats(): void;
  has(input: number): boolean;
  lack(what: string): void;
  graph(index: number): Graph;
  /** Replaces an input by what `run` makes of some. For weights, that is done once, at loading. */
  prepare(index: number, run: Run, from?: number[]): void;
  /** Leaves out inputs that only `prepare` needed. */
  release(inputs: number[]): void;
  /** Says that the op's results from `first` on are the new values of these variable inputs. */
  assigns(first: number, inputs: number[]): void;
}

/**
 * A quantized tensor reaches an op as the floats that it stands for, and a result is rounded to the
 * steps of its own. An op that `moves` elements needs no rounding, and may get centred steps. One
 * that is `raw` sees the stored integers.
 */
export type Op = [least: number, most: number, define: (node: Node) => Run, kind?: 'moves' | 'raw'];
