import type * as core from '@tensorflow/tfjs-core';

/** One copy of tfjs-core. The shim imports only its types, so that it can serve any copy. */
export type Core = typeof core;
