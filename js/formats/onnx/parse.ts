// From the bytes of an ONNX file to a program.
import type {ModelTensorInfo} from '@tensorflow/tfjs-core';

import {Operand} from '../../native/operand';
import {type Bounds, narrowed} from '../integers';
import {type ElementType, TYPES} from '../elements';
import {bytesOf, type ModelFile} from '../files';
import type {Parsed} from '../model';
import {type Graph, NONE, Program, type Run} from '../program';
import {fail, product, upTo} from '../tensors';
import {Message} from './message';
import {type Facts, Node, type Surroundings} from './node';
import {OPS} from './ops/index';
import {Overflows} from './overflows';
import type {OnnxLoadOptions} from './public';
import {
  DIM,
  GRAPH,
  MODEL,
  NODE,
  OPSET,
  SHAPE,
  TENSOR,
  TENSOR_TYPE,
  TYPE,
  typeName,
  typeOf,
  VALUE_INFO,
} from './schema';
import {type Constant, constantOf, ExternalData, listConstant} from './tensor';

const [FIRST_OPSET, LAST_OPSET] = [7, 21];

const isDefaultDomain = (domain: string) => domain === '' || domain === 'ai.onnx';

const narrowing =
  (bounds: Bounds): Run =>
  ([x]) =>
    narrowed(x, bounds);

class Parser implements Surroundings {
  readonly program = new Program();
  readonly external = new ExternalData();
  readonly overflows = new Overflows();
  private readonly types: (ElementType | undefined)[] = [];
  private readonly facts: (Facts | undefined)[] = [];
  /** The names of each open graph. A constant gets its step when it is first read. */
  private readonly scopes: Map<string, number | Constant>[] = [];

  constructor(readonly opset: number) {}

  lack(what: string): void {
    this.program.lack(what);
  }

  typeOfCode(code: number): ElementType {
    const type = typeOf(code);
    if (type === undefined) this.lack(`the type ${typeName(code)}`);
    return type ?? TYPES.float32;
  }

  typeOfSlot(slot: number): ElementType | undefined {
    return this.types[slot];
  }

  factsOf(slot: number): Facts {
    return this.facts[slot] ?? {};
  }

  constantOf(tensor: Message): Constant {
    const code = tensor.number(TENSOR.type);
    const type = this.typeOfCode(code);
    return typeOf(code) ? constantOf(tensor, type, this.external) : listConstant([], type, [0]);
  }

  derive(label: string, inputs: readonly number[], count: number, run: Run): number[] {
    const slots = upTo(count).map(() => this.program.newSlot());
    this.program.step(label, run, inputs, slots);
    this.types[slots[0]] = this.types[inputs[0]];
    return slots;
  }

  /** The type is undefined if the file leaves it out. */
  describe(info: Message): {name: string; type?: ElementType; shape?: number[]} {
    const name = info.string(VALUE_INFO.name);
    const declared = info.message(VALUE_INFO.type);
    const tensor = declared?.message(TYPE.tensor);
    if (declared && !tensor && !declared.isEmpty) this.lack('sequences, maps and optionals');
    const code = tensor?.number(TENSOR_TYPE.element);
    const dims = tensor?.message(TENSOR_TYPE.shape)?.messages(SHAPE.dims);
    const shape = dims?.map((dim) => (dim.has(DIM.size) ? Math.max(dim.number(DIM.size), -1) : -1));
    return {name, shape, type: code ? this.typeOfCode(code) : undefined};
  }

  /** An input that has an initializer is a constant. */
  inputsOf(graph: Message): ReturnType<Parser['describe']>[] {
    const constants = new Set(
      graph.messages(GRAPH.initializers).map((tensor) => tensor.string(TENSOR.name)),
    );
    return graph
      .messages(GRAPH.inputs)
      .map((info) => this.describe(info))
      .filter(({name}) => !constants.has(name));
  }

  subgraph(graph: Message): Graph {
    const scope = new Map<string, number | Constant>();
    if (graph.has(GRAPH.sparseInitializers)) this.lack('sparse initializers');
    for (const tensor of graph.messages(GRAPH.initializers))
      scope.set(tensor.string(TENSOR.name), this.constantOf(tensor));
    const inputs = this.inputsOf(graph);
    const slots = inputs.map(() => this.program.newSlot());
    const isMain = this.scopes.push(scope) === 1;
    const result = this.program.graph(slots, () => {
      inputs.forEach(({name, type}, i) => {
        this.types[slots[i]] = type;
        const bounds = isMain ? type?.bounds : undefined;
        scope.set(name, bounds ? this.derive(name, [slots[i]], 1, narrowing(bounds))[0] : slots[i]);
      });
      for (const node of graph.allBytes(GRAPH.nodes)) this.addNode(new Message(node), scope);
      return graph.messages(GRAPH.outputs).map((info) => {
        const slot = this.slotOf(this.describe(info).name, 'an output');
        this.overflows.noteUse('an output', 0, slot, []);
        return slot;
      });
    });
    this.scopes.pop();
    return result;
  }

  private slotOf(name: string, reader: string): number {
    const scope = [...this.scopes].reverse().find((names) => names.has(name));
    const value =
      scope?.get(name) ??
      fail(
        `${reader} reads '${name}', which no earlier node makes. The file is damaged, or has a cycle.`,
      );
    if (typeof value === 'number') return value;
    const slot = this.program.derive(`the constant '${name}'`, [], () =>
      Operand.of(value.read(), value.shape, value.type.dtype),
    );
    this.types[slot] = value.type;
    this.facts[slot] = {constant: value, isScalar: product(value.shape) === 1};
    this.overflows.noteConstant(name, value, slot);
    scope!.set(name, slot);
    return slot;
  }

  private addNode(message: Message, scope: Map<string, number | Constant>): void {
    const [op, name, domain] = [NODE.op, NODE.name, NODE.domain].map((field) =>
      message.string(field),
    );
    const label = name ? `${op} '${name}'` : op;
    const names = message.strings(NODE.outputs);
    while (names.at(-1) === '') names.pop();
    const inputs = message
      .strings(NODE.inputs)
      .map((input) => (input ? this.slotOf(input, label) : NONE));
    const node = new Node(op, label, inputs, names.length, message.messages(NODE.attributes), this);
    if (op === 'Constant' && isDefaultDomain(domain)) {
      scope.set(names[0], constantOfNode(node));
      return node.close();
    }

    let outputs = names.map((output) => (output ? this.program.newSlot() : NONE));
    const read = [...inputs];
    const definition = isDefaultDomain(domain) ? OPS.get(op) : undefined;
    if (definition === undefined) {
      this.lack(`the op ${isDefaultDomain(domain) ? '' : `${domain}.`}${op}`);
    } else {
      const [least, most, define] = definition;
      if (inputs.length < least || inputs.length > most || inputs.slice(0, least).includes(NONE)) {
        fail(
          `${label} has the wrong inputs: it needs the first ${least}, and takes at most ${most}.`,
        );
      }
      while (inputs.length < most && most < Infinity) inputs.push(NONE);
      const first = node.inputType(0);
      const run = define(node);
      node.close();
      if (Array.isArray(run)) {
        if (outputs.length > run.length) fail(`${label} has no output ${run.length}.`);
        outputs = run;
      } else {
        if (node.isRandom) this.program.draws.add(run);
        this.program.step(label, run, inputs, outputs, node.graphs);
      }
      outputs.forEach((slot, i) => {
        if (slot === NONE) return;
        this.types[slot] = node.types[i] ?? first;
        this.facts[slot] = node.facts[i];
      });
      const user = op === 'Cast' ? `Cast to ${node.types[0]!.name}` : op;
      read.forEach((slot, index) => this.overflows.noteUse(user, index, slot, outputs));
    }
    names.forEach((output, i) => output && scope.set(output, outputs[i]));
  }
}

function constantOfNode(node: Node): Constant {
  for (const [kind, type] of [
    ['int', TYPES.int64],
    ['float', TYPES.float32],
  ] as const) {
    if (node.has(`value_${kind}`)) return listConstant([node[kind](`value_${kind}`)], type, []);
    const list = node[`${kind}s`](`value_${kind}s`);
    if (list) return listConstant(list, type, [list.length]);
  }
  // Any other form is refused for its attribute.
  const isOther = ['value_string', 'value_strings', 'sparse_value'].some((name) => node.has(name));
  return (
    node.tensor('value') ?? (isOther ? listConstant([], TYPES.float32, [0]) : node.absent('value'))
  );
}

export async function parseOnnx(
  file: ModelFile,
  {externalData = {}}: OnnxLoadOptions,
): Promise<Parsed> {
  const model = new Message(file.bytes);
  const main =
    model.message(MODEL.graph) ?? fail('it has no graph. It is cut short, or not an ONNX file.');
  const opset = model
    .messages(MODEL.opsets)
    .find((set) => isDefaultDomain(set.string(OPSET.domain)))
    ?.number(OPSET.version);
  const parser = new Parser(opset ?? LAST_OPSET);
  if (opset === undefined || opset < FIRST_OPSET || opset > LAST_OPSET) {
    const given = opset === undefined ? 'no opset of the default domain' : `opset ${opset}`;
    parser.lack(`${given} (${FIRST_OPSET} to ${LAST_OPSET} are supported)`);
  }
  const {program} = parser;
  let graph: Graph;
  try {
    graph = parser.subgraph(main);
  } finally {
    // What is unsupported may well look damaged.
    program.requireSupported();
  }
  await parser.external.fetch(file, (name) =>
    Object.keys(externalData).includes(name) ? bytesOf(externalData[name]) : undefined,
  );
  parser.overflows.check();

  const infoOf = (
    {name, shape, type}: ReturnType<Parser['describe']>,
    slot: number,
  ): ModelTensorInfo => ({
    name,
    shape,
    dtype: (type ?? parser.typeOfSlot(slot) ?? TYPES.float32).dtype,
  });
  const inputs = parser.inputsOf(main).map((input, i) => infoOf(input, graph.inputs[i]));
  const outputs = main
    .messages(GRAPH.outputs)
    .map((info, i) => infoOf(parser.describe(info), graph.outputs[i]));
  if (outputs.length === 0) fail('it has no output.');
  return {program, graph, inputs, outputs, states: [], isLikeTfjsTflite: false};
}
