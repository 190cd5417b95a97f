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
