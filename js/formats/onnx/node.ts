// One node, as an op's definition sees it while the model loads.
import type {ElementType} from '../elements';
import type {Graph, Run} from '../program';
import {fail} from '../tensors';
import type {Message} from './message';
import {ATTRIBUTE, KINDS} from './schema';
import type {Constant} from './tensor';

/** What is known of a tensor while the model loads. Its numbers are slots. */
export interface Facts {
  readonly constant?: Constant;
  /** Whether it has one element. */
  readonly isScalar?: boolean;
  /** Of integers: the same as floats, less the zero point in that slot. */
  readonly centred?: {steps: number; zero: number};
  /** Of bytes: floats that a product rounds to them, if they have that zero point or its `signed` form. */
  readonly unrounded?: {ratios: number; zero: number; signed: number};
  /** Of floats: what DequantizeLinear made them from. `stored` has the integers. */
  readonly dequantized?: {stored: number; steps: number; scale: number; zero: number; axis: number};
}

/** What a node needs of the graph around it. */
export interface Surroundings {
  readonly opset: number;
  lack(what: string): void;
  typeOfCode(code: number): ElementType;
  constantOf(tensor: Message): Constant;
  subgraph(graph: Message): Graph;
  typeOfSlot(slot: number): ElementType | undefined;
  factsOf(slot: number): Facts;
  derive(label: string, inputs: readonly number[], count: number, run: Run): number[];
}

/**
 * The fewest and the most inputs, and what makes the op's work from a node's attributes. That may
 * instead derive the outputs, and return their slots.
 */
export type Op = [least: number, most: number, define: (node: Node) => Run | number[]];

export class Node {
  readonly opset: number;
  readonly graphs: Graph[] = [];
  isRandom = false;
  /** Of the outputs. An absent one is that of the first input. */
  types: (ElementType | undefined)[] = [];
  facts: Facts[] = [];
  private readonly unread = new Map<string, Message>();

  constructor(
    readonly op: string,
    readonly label: string,
    readonly inputs: number[],
    /** Up to the last that is wanted. */
    readonly outputCount: number,
    attributes: Message[],
    private around: Surroundings,
  ) {
    this.opset = around.opset;
    for (const attribute of attributes)
      this.unread.set(attribute.string(ATTRIBUTE.name), attribute);
  }

  /** Without a `fallback`, an attribute is required. Each can be taken once. */
  int(name: string, fallback?: number): number {
    return this.take(name, 'int')?.number(ATTRIBUTE.int) ?? fallback ?? this.absent(name);
  }

  flag(name: string, fallback = false): boolean {
    return this.int(name, Number(fallback)) !== 0;
  }

  float(name: string, fallback?: number): number {
    return this.take(name, 'float')?.number(ATTRIBUTE.float) ?? fallback ?? this.absent(name);
  }

  string(name: string, fallback?: string): string {
    return this.take(name, 'string')?.string(ATTRIBUTE.string) ?? fallback ?? this.absent(name);
  }

  ints(name: string): number[] | undefined {
    return this.take(name, 'ints')?.numbers(ATTRIBUTE.ints);
  }

  floats(name: string): number[] | undefined {
    return this.take(name, 'floats')?.numbers(ATTRIBUTE.floats, 'float');
  }

  strings(name: string): string[] | undefined {
    return this.take(name, 'strings')?.strings(ATTRIBUTE.strings);
  }

  tensor(name: string): Constant | undefined {
    const tensor = this.take(name, 'tensor')?.message(ATTRIBUTE.tensor);
    return tensor && this.around.constantOf(tensor);
  }

  graph(name: string): Graph {
    const graph = this.around.subgraph(
      this.take(name, 'graph')?.message(ATTRIBUTE.graph) ?? this.absent(name),
    );
    this.graphs.push(graph);
    return graph;
  }

  /** The entry for a string attribute. The first is its default. */
  choice<T>(name: string, table: Record<string, T>, fallback = Object.keys(table)[0]): T {
    const value = this.string(name, fallback);
    if (Object.keys(table).includes(value)) return table[value];
    this.lack(`${name} '${value}'`);
    return table[fallback];
  }

  /** The type that an attribute names by its code, if it is there. */
  type(name: string): ElementType | undefined {
    const code = this.int(name, 0);
    return code === 0 ? undefined : this.around.typeOfCode(code);
  }

  has(name: string): boolean {
    return this.unread.has(name);
  }

  absent(name: string): never {
    fail(`${this.label} lacks the attribute ${name}.`);
  }

  lack(what: string): void {
    this.around.lack(`${this.op} with ${what}`);
  }

  /** After the definition. No attribute is ignored, and the op's work keeps no part of the file alive. */
  close(): void {
    for (const name of this.unread.keys()) this.lack(`the attribute ${name}`);
    this.around = undefined!;
  }

  outputTypesOf({outputs}: Graph): Node['types'] {
    return outputs.map((slot) => this.around.typeOfSlot(slot));
  }

  inputType(index: number): ElementType | undefined {
    return this.typeOf(this.inputs[index]);
  }

  typeOf(slot: number): ElementType | undefined {
    return this.around.typeOfSlot(slot);
  }

  factsOf(slot: number): Facts {
    return this.around.factsOf(slot);
  }

  /** The slot of what `run` makes of some others. If they are constants, that is done at loading. */
  derive(slots: readonly number[], run: Run): number {
    return this.deriveSeveral(slots, 1, run)[0];
  }

  deriveSeveral(slots: readonly number[], count: number, run: Run): number[] {
    return this.around.derive(this.label, [...slots], count, run);
  }

  /** Gives the op these slots in place of its inputs. */
  reads(...slots: number[]): void {
    this.inputs.splice(0, Infinity, ...slots);
  }

  /** Replaces an input by what `run` makes of some. For weights, that is done once, at loading. */
  prepare(index: number, run: Run, from = [index]): void {
    this.inputs[index] = this.derive(
      from.map((i) => this.inputs[i]),
      run,
    );
  }

  private take(name: string, kind: keyof typeof KINDS): Message | undefined {
    const attribute = this.unread.get(name);
    this.unread.delete(name);
    const given = attribute?.number(ATTRIBUTE.type);
    if (given && given !== KINDS[kind])
      fail(`${this.label}: the attribute ${name} must be of the kind ${kind}.`);
    return attribute;
  }
}
