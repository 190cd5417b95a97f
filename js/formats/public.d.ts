// The types that both loaders share.
import {ModelTensorInfo, NamedTensorMap, Tensor} from '@tensorflow/tfjs-core';

/** A URL, a path under Node, or the bytes of the file. */
export type ModelSource = string | URL | ArrayBuffer | ArrayBufferView;

/** One tensor, all of them in the file's order, or all by name. */
export type ModelInputs = Tensor | Tensor[] | NamedTensorMap;

export interface LoadOptions {
  /** Is told what share of the file and its external data has arrived, from 0 to 1. */
  onProgress?: (fraction: number) => void;
  /** For each request. Its `signal` aborts any load, and its `integrity` is of the model alone. */
  requestInit?: RequestInit;
  /** Takes the place of `fetch`. */
  fetchFunc?: typeof fetch;
}

export interface FileTensorInfo extends ModelTensorInfo {
  /** The file's own type, such as 'int64' or 'float16', for which `dtype` stands. */
  type: string;
  /** For each axis, the name of its size in the file, or ''. */
  sizeNames: string[];
  /** If it is quantized: a real number is the integer less the zero point, times the scale. */
  scale?: number;
  zeroPoint?: number;
}

/** One way to call a model. */
export interface ModelSignature {
  /** In the file's order. A free size is -1, and `shape` is absent if even the rank is free. */
  readonly inputs: FileTensorInfo[];
  readonly outputs: FileTensorInfo[];

  /** The one output. Several come as an array from ONNX, and by name from TFLite: say so in `Result`. */
  predict<Result extends Tensor | Tensor[] | NamedTensorMap = Tensor>(inputs: ModelInputs): Result;

  /** The named outputs, or all: as a tensor if there is one, and otherwise as an array. */
  execute(inputs: ModelInputs, outputs: readonly [string, string, ...string[]]): Tensor[];
  execute<Result extends Tensor | Tensor[] = Tensor>(
    inputs: ModelInputs,
    outputs?: string | readonly string[],
  ): Result;
}

/** It is also an `InferenceModel`. */
export interface FileModel extends ModelSignature {
  /** A TFLite file's signatures by their keys. They share the model's weights and states. */
  readonly signatures: Record<string, ModelSignature>;

  /** Gives a TFLite model's variables, and the states of its LSTM layers, their first values again. */
  resetStates(): void;

  /** Frees the weights and the plans. Results stay valid. */
  dispose(): void;
}
