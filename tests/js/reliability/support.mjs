import assert from 'node:assert/strict';

import {loadPackage, require} from '../loader/support.mjs';

/** With the cpu backend and the gradients. */
export const tf = require('@tensorflow/tfjs');

export const MiB = 2 ** 20;

/** Starts the backend for the length of one test. `heap` is the most bytes that it can get. */
export async function start(t, {heap, threads = 1} = {}) {
  const {wasm, warnings} = loadPackage(t);
  wasm.setThreadsCount(threads);
  const {Memory} = WebAssembly;
  if (heap) {
    WebAssembly.Memory = function (descriptor) {
      return new Memory({...descriptor, maximum: heap / 65536});
    };
  }
  try {
    assert.ok(await tf.setBackend('wasm'), warnings().join());
  } finally {
    WebAssembly.Memory = Memory;
  }
  return wasm;
}

export const heapSize = () => tf.memory().numBytesInHeapAllocated;
export const bytesInUse = () => tf.memory().numBytesInHeap;

/**
 * Takes every free block that `wanted(address, size)` agrees to, without touching its pages.
 * Returns a function that gives them back.
 */
export function occupy(wanted = () => true) {
  const {malloc, free} = tf.backend().instance.exports;
  const blocks = [];
  for (let size = 2 ** 30; size >= 1; size /= 2) {
    for (let address; (address = malloc(size) >>> 0);) {
      if (!wanted(address, size)) {
        free(address);
        break;
      }
      blocks.push(address);
    }
  }
  return () => blocks.forEach((address) => free(address));
}

/** What is in use once the caches, which have bounds of their own, are empty. */
export function bytesHeld() {
  tf.backend().instance.exports.kestrel_drop_caches();
  return bytesInUse();
}

/** Returns a function that fails if more of the heap is then held than now. */
export function watchRoom() {
  const before = bytesHeld();
  return () => {
    const lost = bytesHeld() - before;
    // A block takes along what is left of a gap, if that is too small to use.
    assert.ok(lost < 256, `${lost} bytes have leaked.`);
  };
}

/** Returns a function that gives integers below its argument, the same for the same seed. */
export function randomIntegers(seed) {
  return (bound) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * bound);
  };
}

/** Small whole numbers, whose sums and products are exact. */
export function pattern(shape, seed = 1) {
  const below = randomIntegers(seed);
  const length = tf.util.sizeFromShape(shape);
  return tf.tensor(
    Float32Array.from({length}, () => below(7) - 3),
    shape,
  );
}

/** The elements of what `make` returns. Nothing that it makes is kept. */
export function valuesOf(make) {
  const result = tf.tidy(make);
  try {
    return result.dataSync();
  } finally {
    result.dispose();
  }
}

/** Calls `run` with the cpu backend, and then goes back. Both must have started. */
export async function onCpu(run) {
  await tf.setBackend('cpu');
  try {
    return run();
  } finally {
    await tf.setBackend('wasm');
  }
}
