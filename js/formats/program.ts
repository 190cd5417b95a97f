// A model of either format, as steps over numbered slots, and how it is recorded op by op.
import {causeOf} from '../native/arguments';
import {bridge} from '../native/context';
import {MOST_HOST_VALUES, type Operand} from '../native/operand';
import {fail} from './tensors';

/** The slot of an input that is left out, or of an output that nobody wants. */
export const NONE = -1;

const MOST_STEPS = 2 ** 18;
const DEEPEST_GRAPH = 32;
export const MOST_ITERATIONS = 2 ** 20;

/** An input that is left out is undefined. */
export type Run = (inputs: Operand[], scope: Scope) => Operand | Operand[];

interface Step {
  readonly label: string;
  readonly run: Run;
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  readonly graphs: readonly Graph[];
  /** The slots that have no use after it. */
  frees: number[];
}

export interface Graph {
  readonly inputs: readonly number[];
  outputs: readonly number[];
  steps: Step[];
}

const ownerOf = (x: Operand): Operand => x.base ?? x;

export function hold(x: Operand): Operand {
  ownerOf(x).refCount++;
  return x;
}

export function drop(x: Operand | undefined): void {
  const owner = x && ownerOf(x);
  if (!owner || --owner.refCount > 0 || owner.handle === 0) return;
  bridge.exports.kestrel_release(owner.handle);
  owner.handle = 0;
}

/** Parts a constant from the file's bytes. A short one stays at hand, for shape arithmetic. */
function settle(x: Operand): void {
  if (x.size <= MOST_HOST_VALUES) x.values = bridge.copy(x);
  else bridge.handleOf(x);
  bridge.endKernel();
}

/** For a step that runs graphs. What it is given lasts until the step ends, or is dropped. */
export class Scope {
  private readonly held: Operand[] = [];

  constructor(private readonly program: Program) {}

  call(graph: Graph, inputs: readonly Operand[]): Operand[] {
    const outputs = this.program.record(graph, inputs);
    for (const output of outputs) this.held.push(output);
    return outputs;
  }

  keep(x: Operand): Operand {
    this.held.push(hold(x));
    return x;
  }

  drop(operands: readonly Operand[]): void {
    for (const x of operands) drop(this.held.splice(this.held.lastIndexOf(x), 1)[0]);
  }

  close(): void {
    while (this.held.length > 0) drop(this.held.pop());
  }
}

/** The slots that a step reads, with all that its graphs do. */
function slotsRead({inputs, graphs}: Step): number[] {
  return inputs.concat(
    ...graphs.map(({steps, outputs}) => steps.flatMap(slotsRead).concat(outputs)),
  );
}

export class Program {
  /** The work of the steps that draw random numbers. */
  readonly draws = new Set<Run>();
  /** The graphs that are being built, from the outermost in. */
  private readonly open: Graph[] = [];
  private readonly values: (Operand | undefined)[] = [];
  private readonly readers: number[] = [];
  private stepCount = 0;
  private readonly missing = new Set<string>();

  // ---- Building, which needs no backend ----

  newSlot(): number {
    this.readers.push(0);
    return this.values.push(undefined) - 1;
  }

  /** `build` adds the steps, and returns the slots of the outputs. */
  graph(inputs: readonly number[], build: () => number[]): Graph {
    if (this.open.length >= DEEPEST_GRAPH)
      fail(`its graphs nest deeper than the limit of ${DEEPEST_GRAPH}.`);
    const graph: Graph = {inputs, outputs: [], steps: []};
    this.count();
    this.open.push(graph);
    graph.outputs = build();
    this.open.pop();
    for (const slot of graph.outputs) this.readers[slot]++;
    return graph;
  }

  step(
    label: string,
    run: Run,
    inputs: readonly number[],
    outputs: readonly number[],
    graphs: Graph[] = [],
  ): void {
    this.count();
    for (const slot of inputs) if (slot !== NONE) this.readers[slot]++;
    this.open[this.open.length - 1].steps.push({label, run, inputs, outputs, graphs, frees: []});
  }

  /** A step with one output, whose slot it returns. With no inputs, that is a constant. */
  derive(label: string, inputs: readonly number[], run: Run): number {
    const slot = this.newSlot();
    this.step(label, run, inputs, [slot]);
    return slot;
  }

  /** Drops the steps whose results nothing reads, such as the floats of weights that stay bytes. */
  prune(graph: Graph): void {
    const isNeeded = ({inputs, outputs, graphs}: Step) => {
      if (graphs.length > 0 || outputs.some((slot) => this.readers[slot] > 0)) {
        for (const inner of graphs) this.prune(inner);
        return true;
      }
      for (const slot of inputs) if (slot !== NONE) this.readers[slot]--;
      return false;
    };
    graph.steps = graph.steps.reverse().filter(isNeeded).reverse();
  }

  /** Notes what the model needs and we lack, so that one message can list it all. */
  lack(what: string): void {
    this.missing.add(what);
  }

  requireSupported(): void {
    if (this.missing.size > 0)
      fail(`it needs what is not supported: ${[...this.missing].join('; ')}.`);
  }

  private count(): void {
    if (++this.stepCount > MOST_STEPS) fail(`it has more than the limit of ${MOST_STEPS} ops.`);
  }

  // ---- With a backend ----

  /** Uploads the constants, records once what follows from them alone, and drops the rest. */
  fold(graph: Graph, isMain = true): void {
    graph.steps = graph.steps.filter((step) => {
      for (const inner of step.graphs) this.fold(inner, false);
      if (
        step.graphs.length > 0 ||
        this.draws.has(step.run) ||
        step.inputs.some((slot) => slot !== NONE && !this.values[slot])
      )
        return true;
      try {
        this.perform(step);
      } catch (error) {
        // A branch that is never taken may make no sense for these constants.
        if (isMain || step.inputs.length === 0) throw error;
        return true;
      }
      for (const slot of step.outputs) {
        const x = this.values[slot];
        if (x) settle(ownerOf(x));
      }
      for (const slot of step.inputs) this.readers[slot]--;
      for (const slot of [...step.inputs, ...step.outputs])
        if (this.readers[slot] === 0) this.free(slot);
      return false;
    });
    const own = new Set(graph.inputs.concat(graph.steps.flatMap(({outputs}) => outputs)));
    for (const slot of graph.outputs) own.delete(slot);
    for (let i = graph.steps.length - 1; i >= 0; i--) {
      const step = graph.steps[i];
      step.frees = slotsRead(step)
        .concat(step.outputs)
        .filter((slot) => own.delete(slot));
    }
  }

  /** Returns the outputs, which the caller drops. */
  record(graph: Graph, inputs: readonly Operand[]): Operand[] {
    const {values} = this;
    if (inputs.length !== graph.inputs.length) {
      fail(`a graph takes ${graph.inputs.length} inputs, but got ${inputs.length}.`);
    }
    try {
      graph.inputs.forEach((slot, i) => (values[slot] = hold(inputs[i])));
      for (const step of graph.steps) {
        this.perform(step);
        for (const slot of step.frees) this.free(slot);
      }
      return graph.outputs.map((slot) => values[slot] ?? fail('an output has no value.')).map(hold);
    } finally {
      for (const slot of graph.inputs) this.free(slot);
      for (const {outputs} of graph.steps) for (const slot of outputs) this.free(slot);
    }
  }

  dispose(): void {
    this.values.forEach((_, slot) => this.free(slot));
  }

  private perform({label, run, inputs, outputs, graphs}: Step): void {
    const {values} = this;
    const scope = graphs.length > 0 ? new Scope(this) : undefined;
    try {
      const result = run(
        inputs.map((slot) => (slot === NONE ? undefined! : values[slot]!)),
        scope!,
      );
      const results = Array.isArray(result) ? result : [result];
      for (let i = 0; i < outputs.length; i++) {
        if (outputs[i] !== NONE)
          values[outputs[i]] = hold(results[i] ?? fail(`it has no output ${i}.`));
      }
    } catch (cause) {
      if (cause instanceof WebAssembly.RuntimeError) throw cause;
      throw new Error(`${label}: ${causeOf(cause)}`, {cause});
    } finally {
      scope?.close();
      bridge.endKernel();
    }
  }

  private free(slot: number): void {
    if (slot === NONE) return;
    drop(this.values[slot]);
    this.values[slot] = undefined;
  }
}
