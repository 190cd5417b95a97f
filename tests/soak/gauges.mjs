// What the soak measures. `noise` is the growth that a gauge may show without failing.
import {json} from 'node:stream/consumers';
import v8 from 'node:v8';

import {collectGarbage} from '../js/loader/support.mjs';
import {bytesHeld, heapSize, tf} from '../js/reliability/support.mjs';

const KiB = 1024;

/** Without compiled code, which the engine goes on making for minutes, in spaces of its own. */
function javaScriptHeap() {
  // Array buffers are freed after the collection that finds them dead.
  collectGarbage();
  collectGarbage();
  return v8
    .getHeapSpaceStatistics()
    .filter((space) => !/code|trusted/.test(space.space_name))
    .reduce((sum, space) => sum + space.space_used_size, process.memoryUsage().arrayBuffers);
}

/** Without anything that the engine keeps for itself. */
async function javaScriptObjects() {
  const {snapshot, nodes} = await json(v8.getHeapSnapshot());
  const {node_fields: fields, node_types: types} = snapshot.meta;
  const [type, size] = ['type', 'self_size'].map((field) => fields.indexOf(field));
  const internal = ['code', 'hidden', 'native', 'object shape', 'synthetic'];
  let bytes = 0;
  for (let node = 0; node < nodes.length; node += fields.length) {
    if (!internal.includes(types[type][nodes[node + type]])) bytes += nodes[node + size];
  }
  return bytes;
}

/**
 * A training step leaves work pending, of a size that depends on when it last fell due. The kept
 * plans vary too, and the size of the heap bounds those.
 */
async function settledBytesInUse() {
  await tf.time(() => {});
  return bytesHeld();
}

export const JAVASCRIPT_GAUGES = [
  // The engine's notes on the code that it has optimised are on this heap too.
  {name: 'JS heap', read: javaScriptHeap, noise: 512 * KiB},
  {name: 'JS objects', read: javaScriptObjects, noise: 16 * KiB},
];

export const GAUGES = [
  {name: 'wasm heap', read: heapSize, noise: 0},
  // The heap grows in steps, which a slow leak takes long to reach.
  {name: 'wasm in use', read: settledBytesInUse, noise: 16 * KiB},
  ...JAVASCRIPT_GAUGES,
  {name: 'tensors', read: () => tf.memory().numTensors, noise: 0},
];
