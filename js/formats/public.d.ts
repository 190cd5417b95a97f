// The types that both loaders share.
import {InferenceModel, ModelTensorInfo, NamedTensorMap, Tensor} from '@tensorflow/tfjs-core';

/** A URL, a path under Node, or the bytes of the file. */
export type ModelSource = string | URL | ArrayBuffer | ArrayBufferView;

/** One tensor, all of them in the file's order, or all by name. */
export type ModelInputs = Tensor | Tensor[] | NamedTensorMap;

export interface LoadOptions {
  /** Is told what share of the file has arrived, from 0 to 1. */
  onProgress?: (fraction: number) => void;
  /** For each request. */
  requestInit?: RequestInit;
  /** Takes the place of `fetch`. */
  fetchFunc?: typeof fetch;
}

export interface FileModel extends InferenceModel {
  /** In the file's order. A free size is -1, and `shape` is absent if even the rank is free. */
  readonly inputs: ModelTensorInfo[];
  readonly outputs: ModelTensorInfo[];

  /** The one output. Several come as an array from ONNX, and by name from TFLite. */
  predict(inputs: ModelInputs): Tensor | Tensor[] | NamedTensorMap;

  /** The named outputs, or all: as a tensor if there is one, and otherwise as an array. */
  execute(inputs: ModelInputs, outputs?: string | string[]): Tensor | Tensor[];

  /** Sets to zero the states that a TFLite model's LSTM layers carry from call to call. */
  resetStates(): void;

  /** Frees the weights and the plans. Results stay valid. */
  dispose(): void;
}
