// From the bytes of a TFLite file to a program.
import type {ModelTensorInfo} from '@tensorflow/tfjs-core';

import {Operand} from '../../native/operand';
import {bytesIn} from '../bytes';
import {checkedCount, hasOverflow, readElements, TYPES} from '../elements';
import type {ModelFile} from '../files';
import type {Parsed} from '../model';
import {type Graph, NONE, Program} from '../program';
import {fail} from '../tensors';
import {Form} from './form';
import type {ByteOp, Node} from './node';
import {OPS} from './ops/index';
import {
  BUFFER,
  MODEL,
  OPCODE,
  OPERATOR,
  opName,
  QUANTIZATION,
  SUBGRAPH,
  TENSOR,
  typeName,
  typeOf,
} from './schema';
import {densify} from './sparse';
import {Table} from './table';

/** A tensor's description. If it is quantized, its slot holds the floats that it stands for. */
interface Described {
  readonly table: Table;
  readonly name: string;
  readonly form: Form;
  slot?: number;
  isConstant?: boolean;
  /** The slot of its centred steps, once something has made them. */
  steps?: number;
}

const NO_OPTIONS: Node['options'] = {
  byte: () => 0,
  flag: () => false,
  int: (_, fallback = 0) => fallback,
  float: () => 0,
  ints: () => [],
};

const entry = <T>(list: T[], index: number): T =>
  list[index] ?? fail('it is damaged: an index is out of range.');

class Parser {
  readonly program = new Program();
  private readonly subgraphs: Table[];
  private readonly buffers: Table[];
  private readonly opNames: string[];

  constructor(private readonly bytes: Uint8Array) {
    const model = Table.root(bytes);
    if (model.int(MODEL.version) !== 3)
      this.program.lack(`version ${model.int(MODEL.version)} of the schema`);
    this.subgraphs = model.tables(MODEL.subgraphs);
    this.buffers = model.tables(MODEL.buffers);
    this.opNames = model.tables(MODEL.opcodes).map((opcode) => {
      const name = opName(Math.max(opcode.byte(OPCODE.oldCode), opcode.int(OPCODE.code)));
      return name === 'CUSTOM' ? `custom ${opcode.string(OPCODE.customCode)}` : name;
    });
  }

  /** The main graph takes and gives steps, and also has the variables as inputs and outputs. */
  subgraph(index: number, isMain: boolean) {
    const {program} = this;
    const table = entry(this.subgraphs, index);
    const tensors = table.tables(SUBGRAPH.tensors).map((tensor) => this.describe(tensor));
    const [inputs, outputs] = [SUBGRAPH.inputs, SUBGRAPH.outputs].map((field) =>
      table.ints(field).map((i) => entry(tensors, i)),
    );
    const variables = tensors.filter((tensor) => tensor.table.flag(TENSOR.isVariable));
    if (!isMain && variables.length > 0) program.lack('variables within control flow');
    const slots = [...inputs, ...variables].map((tensor) => (tensor.slot = program.newSlot()));
    const graph = program.graph(slots, () => {
      for (const tensor of isMain ? inputs : []) {
        tensor.slot = program.derive(tensor.name, [tensor.slot!], tensor.form.fromInput);
      }
      for (const operator of table.tables(SUBGRAPH.operators)) this.addOperator(operator, tensors);
      const results = outputs.map((tensor) =>
        isMain ? this.rawSlotOf(tensor, 'an output') : this.slotOf(tensor, 'an output'),
      );
      return [...results, ...variables.map(({slot}) => slot!)];
    });
    return {graph, inputs, outputs, variables};
  }

  private describe(table: Table): Described {
    const [code, quantization] = [table.byte(TENSOR.type), table.table(TENSOR.quantization)];
    const type = typeOf(code) ?? (this.program.lack(`the type ${typeName(code)}`), TYPES.float32);
    if (quantization?.flag(QUANTIZATION.detailsType))
      this.program.lack('blockwise or custom quantization');
    if (table.int(TENSOR.externalBuffer) !== 0) this.program.lack('external buffers');
    const scales = quantization?.floats(QUANTIZATION.scales) ?? [];
    // Of the wide integers, only a bias stands for floats.
    const isScaled =
      type.dtype === 'int32' &&
      scales.some(Boolean) &&
      (type.bounds !== undefined || this.dataOf(table).length > 0);
    const zeros = quantization?.longs(QUANTIZATION.zeros) ?? [];
    const form = new Form(
      type,
      isScaled ? scales : [],
      zeros,
      quantization?.int(QUANTIZATION.axis) ?? 0,
    );
    return {table, name: table.string(TENSOR.name), form};
  }

  private dataOf(tensor: Table): Uint8Array {
    const index = tensor.int(TENSOR.buffer);
    if (index === 0) return this.bytes.subarray(0, 0);
    const buffer = entry(this.buffers, index);
    // A large model has its data after the tables.
    const offset = buffer.long(BUFFER.offset);
    return offset > 1
      ? this.bytes.subarray(offset, offset + buffer.long(BUFFER.size))
      : buffer.bytes(BUFFER.data);
  }

  /** A constant gets its step when it is first read. */
  private slotOf(tensor: Described, reader: string): number {
    if (tensor.slot !== undefined) return tensor.slot;
    const {table, name, form} = tensor;
    const {type} = form;
    const [shape, data, sparsity] = [
      table.ints(TENSOR.shape),
      this.dataOf(table),
      table.table(TENSOR.sparsity),
    ];
    const count = checkedCount(shape, name);
    if (data.length === 0 && count > 0 && !sparsity) {
      fail(
        `${reader} reads '${name}', which no earlier op makes. The file is damaged, or has a cycle.`,
      );
    }
    if (hasOverflow(type, data)) fail(`'${name}' holds an integer beyond int32.`);
    tensor.isConstant = true;
    return (tensor.slot = this.program.derive(`the constant '${name}'`, [], () => {
      const values = sparsity
        ? densify(sparsity, type, data, shape, name)
        : readElements(type, data, count, name);
      return form.toReal([Operand.of(values, shape, type.dtype)]);
    }));
  }

  private rawSlotOf(tensor: Described, reader: string): number {
    const slot = this.slotOf(tensor, reader);
    return tensor.form.isQuantized
      ? this.program.derive(reader, [slot], tensor.form.toSteps)
      : slot;
  }

  private stepsOf(tensor: Described, reader: string): number {
    return (tensor.steps ??= this.program.derive(
      reader,
      [this.slotOf(tensor, reader)],
      tensor.form.centre,
    ));
  }

  private byteOpOf(
    [x, w]: (Described | undefined)[],
    y: Described | undefined,
    useSteps: () => void,
  ): ByteOp | undefined {
    if (!x?.form.isBytes() || !y?.form.isBytes() || !w || w.table.table(TENSOR.sparsity)) return;
    const data = this.dataOf(w.table);
    const bytes = bytesIn(w.form.type, w.table.ints(TENSOR.shape), w.name, () => data);
    if (!bytes || data.length === 0 || !w.isConstant) return;
    const inputShape = x.table.ints(TENSOR.shape);
    return {input: x.form, inputShape, weights: w.form, bytes, result: y.form, useSteps};
  }

  private addOperator(operator: Table, tensors: Described[]): void {
    const {program} = this;
    const op = entry(this.opNames, operator.int(OPERATOR.opcode));
    const read = operator
      .ints(OPERATOR.inputs)
      .map((i) => (i === -1 ? undefined : entry(tensors, i)));
    const written = operator.ints(OPERATOR.outputs).map((i) => entry(tensors, i));
    const label = `${op} '${written[0]?.name ?? ''}'`;
    const [least, most, define, kind] = OPS.get(op) ?? [0, Infinity];
    const sources = read.flatMap((tensor) => (tensor?.form.isQuantized ? tensor.form : []));
    const isExact = ({form}: Described) =>
      kind === 'moves' && sources.length > 0 && sources.every((source) => source.equals(form));
    // Whether the op works on centred steps. One that moves bytes can as well move those.
    let givesSteps =
      !['IF', 'WHILE'].includes(op) &&
      written.every((tensor) => isExact(tensor) && tensor.form.isBytes()) &&
      read.every((tensor) => tensor?.form.type.dtype !== 'float32');
    const inputs = read.map((tensor) => {
      if (!tensor) return NONE;
      if (givesSteps && tensor.form.isQuantized) return this.stepsOf(tensor, label);
      return kind === 'raw' ? this.rawSlotOf(tensor, label) : this.slotOf(tensor, label);
    });
    if (inputs.length < least || inputs.length > most || inputs.slice(0, least).includes(NONE)) {
      fail(
        `${label} has the wrong inputs: it needs the first ${least}, and takes at most ${most}.`,
      );
    }
    while (inputs.length < most && most < Infinity) inputs.push(NONE);
    if (written.length === 0 && define) fail(`${label} has no output.`);

    const graphs: Graph[] = [];
    const lack = (what: string) => program.lack(`${op} with ${what}`);
    const run = define?.({
      options: operator.table(OPERATOR.options) ?? NO_OPTIONS,
      customOptions: operator.bytes(OPERATOR.customOptions),
      outputTypes: written.map(({form}) => form.type),
      byteOp: this.byteOpOf(read, written[0], () => {
        inputs[0] = this.stepsOf(read[0]!, label);
        givesSteps = true;
      }),
      needsFloats: () => {
        if (givesSteps)
          read.forEach((tensor, i) => tensor && (inputs[i] = this.slotOf(tensor, label)));
        givesSteps = false;
      },
      has: (index) => read[index] !== undefined,
      release: (indices) => indices.forEach((i) => (inputs[i] = NONE)),
      lack,
      graph: (index) => graphs[graphs.push(this.subgraph(index, false).graph) - 1],
      prepare(index, make, from = [index]) {
        inputs[index] = program.derive(
          label,
          from.map((i) => inputs[i]),
          make,
        );
      },
      assigns: (first, indices) =>
        void written.splice(
          first,
          Infinity,
          ...indices.map((i) => read[i] ?? fail(`${label} lacks a state.`)),
        ),
    });
    const outputs = written.map((tensor) => {
      tensor.steps = tensor.isConstant = undefined;
      return (tensor.slot = program.newSlot());
    });
    if (!run) return program.lack(`the op ${op}`);
    program.step(label, run, inputs, outputs, graphs);

    for (const tensor of written.filter(({form}) => form.isQuantized)) {
      const {form} = tensor;
      if (form.scales.length > 1 && op !== 'DENSIFY') lack('a result that is quantized by channel');
      if (!form.type.bounds) fail(`it is damaged: ${label} writes to a constant.`);
      if (kind === 'raw') {
        tensor.slot = program.derive(label, [tensor.slot!], form.toReal);
      } else if (givesSteps || !isExact(tensor)) {
        tensor.steps = givesSteps ? tensor.slot! : this.stepsOf(tensor, label);
        tensor.slot = program.derive(label, [tensor.steps], form.fromCentred);
      }
    }
  }
}

function infoOf({table, name, form}: Described): ModelTensorInfo {
  const signature = table.ints(TENSOR.signature);
  return {
    name,
    shape: signature.length > 0 ? signature : table.ints(TENSOR.shape),
    dtype: form.type.dtype,
  };
}

export function parseTFLite({bytes}: ModelFile): Parsed {
  const parser = new Parser(bytes);
  const {program} = parser;
  try {
    const {graph, inputs, outputs, variables} = parser.subgraph(0, true);
    if (outputs.length === 0) fail('it has no output.');
    const states = variables.map(({table}) => table.ints(TENSOR.shape));
    return {
      program,
      graph,
      inputs: inputs.map(infoOf),
      outputs: outputs.map(infoOf),
      states,
      isLikeTfjsTflite: true,
    };
  } finally {
    // What is unsupported may well look damaged.
    program.requireSupported();
  }
}
