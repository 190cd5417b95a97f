export * from 'onnxruntime-common';

/** The execution providers that run here, as onnxruntime-node lists them. */
export declare function listSupportedBackends(): {name: string; bundled: boolean}[];
