// A model as TF.js programs see it.
import type {DataType, NamedTensorMap, Tensor} from '@tensorflow/tfjs-core';

import type {Backend} from '../backend';
import type {Core} from '../core';
import {DEFERRED_FLAG, WINOGRAD_FLAG} from '../flags';
import * as abi from '../generated/abi';
import {forget, within} from '../native/context';
import type {Operand} from '../native/operand';
import type {Format, NativeModel, Port} from './native';
import type {FileModel, FileTensorInfo, ModelInputs, ModelSignature} from './public';

/** The dtype that stands for each of the engine's. */
const standInFor = (dtype: string): DataType =>
  dtype.includes('int') ? 'int32' : dtype.includes('float') ? 'float32' : (dtype as DataType);

function converted(y: Operand): Operand {
  const dtype = standInFor(y.dtype);
  return dtype === y.dtype ? y : dtype === 'int32' ? abi.narrow(y) : abi.cast(y, dtype);
}

function infoOf({name, type, dtype, shape, sizeNames, scale, zeroPoint}: Port): FileTensorInfo {
  const info = {name, shape, dtype: standInFor(abi.DTYPE_NAMES[dtype]!), type, sizeNames};
  return scale === 0 ? info : {...info, scale, zeroPoint};
}

const placesOf = (ports: readonly Port[]) => new Map(ports.map(({name}, i) => [name, i]));
const namesOf = (infos: readonly {name: string}[]) => infos.map(({name}) => `'${name}'`).join(', ');

/** What a model's signatures share. It has no `native` once it is disposed. */
interface Loaded {
  readonly tf: Core;
  readonly format: Format;
  open?: {readonly backend: Backend; readonly native: NativeModel};
}

function opened({open}: Loaded) {
  if (open === undefined) throw new Error('The model has been disposed.');
  if (!open.backend.store.isOpen)
    throw new Error("The model's backend has been removed. Load it again.");
  return open;
}

class Signature implements ModelSignature {
  readonly inputs: FileTensorInfo[];
  readonly outputs: FileTensorInfo[];
  private readonly inputPlaces: Map<string, number>;
  private readonly outputPlaces: Map<string, number>;
  private readonly all: number[];

  constructor(
    protected readonly loaded: Loaded,
    private readonly number: number,
  ) {
    const {inputs, outputs} = opened(loaded).native.signatures[number]!;
    this.inputs = inputs.filter(({hasDefault}) => !hasDefault).map(infoOf);
    this.outputs = outputs.map(infoOf);
    this.inputPlaces = placesOf(inputs);
    this.outputPlaces = placesOf(outputs);
    this.all = outputs.map((_, i) => i);
  }

  predict<Result>(inputs: ModelInputs): Result {
    const results = this.run(inputs, this.all);
    if (results.length === 1) return results[0] as Result;
    if (this.loaded.format === 'ONNX') return results as Result;
    return Object.fromEntries(results.map((y, i) => [this.outputs[i]!.name, y])) as Result;
  }

  execute<Result>(inputs: ModelInputs, names?: string | readonly string[]): Result {
    const placeOf = (name: string) => {
      const place = this.outputPlaces.get(name);
      if (place !== undefined) return place;
      throw new Error(`The model has no output '${name}', but ${namesOf(this.outputs)}.`);
    };
    const results = this.run(inputs, names === undefined ? this.all : [names].flat().map(placeOf));
    return (results.length === 1 ? results[0] : results) as Result;
  }

  /** In the file's order, with holes for the inputs that have a default. */
  private listOf(given: ModelInputs): Tensor[] {
    const {inputs, inputPlaces} = this;
    const {tf} = this.loaded;
    let list: Tensor[] = [];
    if (given instanceof tf.Tensor || Array.isArray(given)) {
      list = Array.isArray(given) ? given : [given];
      if (list.length !== inputs.length) {
        throw new Error(
          `The model takes ${inputs.length} inputs (${namesOf(inputs)}), but got ${list.length}.`,
        );
      }
    } else {
      for (const name of Object.keys(given ?? {})) {
        const place = inputPlaces.get(name);
        if (place === undefined)
          throw new Error(`The model has no input '${name}', but ${namesOf(inputs)}.`);
        list[place] = (given as NamedTensorMap)[name]!;
      }
    }
    list.forEach((x: unknown, i) => {
      const isTensor = x instanceof tf.Tensor;
      if (x == null || (isTensor && !x.isDisposed && x.dtype !== 'string')) return;
      const what = !isTensor ? 'no tensor' : x.isDisposed ? 'a disposed tensor' : 'string';
      throw new Error(
        `The input '${[...inputPlaces.keys()][i]}' is ${what}, but the model wants numbers.`,
      );
    });
    return list;
  }

  private run(given: ModelInputs, wanted: readonly number[]): Tensor[] {
    const {tf} = this.loaded;
    const {backend, native} = opened(this.loaded);
    const {store} = backend;
    const {bridge} = store;
    const inputs = this.listOf(given);
    let results: Tensor[];
    try {
      results = within(tf, bridge, () => {
        abi.winogradUse(tf.env().getBool(WINOGRAD_FLAG));
        const handles: number[] = [];
        for (const x of inputs) handles.push(x ? bridge.handleOf(store.operandOf(x)) : 0);
        const outputs = native
          .run(this.number, handles, wanted)
          .map((handle) => bridge.adoptHandle(handle))
          .map(converted);
        if (!tf.env().getBool(DEFERRED_FLAG)) outputs.forEach(abi.compute);
        return outputs.map((y) => tf.engine().makeTensorFromTensorInfo(store.publish(y), backend));
      });
    } finally {
      forget(bridge);
    }
    return tf.engine().isTapeOn() ? results.map((y) => this.withoutGradient(y, inputs)) : results;
  }

  /** The tape cannot see into the model, and would take its results for constants. */
  private withoutGradient(value: Tensor, inputs: Tensor[]): Tensor {
    const gradFunc = (): never => {
      throw new Error('A model from a file has no gradient. Train only what comes after it.');
    };
    return this.loaded.tf.customGrad(() => ({value, gradFunc}))(...inputs.filter(Boolean));
  }
}

export class Model extends Signature implements FileModel {
  readonly signatures: Record<string, ModelSignature>;

  constructor(tf: Core, format: Format, backend: Backend, native: NativeModel) {
    super({tf, format, open: {backend, native}}, 0);
    this.signatures = Object.fromEntries(
      native.signatures.slice(1).map(({name}, i) => [name, new Signature(this.loaded, i + 1)]),
    );
  }

  resetStates(): void {
    opened(this.loaded).native.reset();
  }

  dispose(): void {
    const {open} = this.loaded;
    if (open?.backend.store.isOpen) open.native.release();
    this.loaded.open = undefined;
  }
}
