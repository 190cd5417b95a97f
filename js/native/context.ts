// The backend whose kernel is running. Kernels are synchronous and never nest, so one is enough.
import type {Core} from '../core';
import type {Bridge} from './bridge';

export let tf: Core;
export let bridge: Bridge;

export function enter(core: Core, current: Bridge): void {
  tf = core;
  bridge = current;
}

/** Lets go of a disposed backend's memory. */
export function forget(disposed: Bridge): void {
  if (bridge === disposed) bridge = undefined as never;
}

/** Uses the ABI outside a kernel. What `body` makes is released, unless TF.js then holds it. */
export function within<T>(core: Core, current: Bridge, body: () => T): T {
  enter(core, current);
  try {
    return body();
  } finally {
    current.endKernel();
  }
}
