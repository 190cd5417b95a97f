import {FileModel, LoadOptions, ModelSource} from '../public';

export interface TFLiteLoadOptions extends LoadOptions {
  /** Accepted for programs written for `@tensorflow/tfjs-tflite`. `setThreadsCount` decides. */
  numThreads?: number;
}

export type TFLiteModel = FileModel;

/** Loads a TFLite file, and starts the backend if need be. */
export declare function loadTFLiteModel(
  source: ModelSource,
  options?: TFLiteLoadOptions,
): Promise<TFLiteModel>;

/**
 * Has no effect: it names the binaries of `@tensorflow/tfjs-tflite`, which are not needed.
 *
 * @deprecated Remove the call.
 */
export declare function setWasmPath(path: string): void;
