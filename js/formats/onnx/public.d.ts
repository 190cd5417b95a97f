import {FileModel, LoadOptions, ModelSource} from '../public';

export interface OnnxLoadOptions extends LoadOptions {
  /** The files of external data by their names in the model, for a model that comes as bytes. */
  externalData?: Record<string, ArrayBuffer | ArrayBufferView>;
}

export type OnnxModel = FileModel;

/** Loads an ONNX file of an opset up to 25, and starts the backend if need be. */
export declare function loadOnnxModel(
  source: ModelSource,
  options?: OnnxLoadOptions,
): Promise<OnnxModel>;
