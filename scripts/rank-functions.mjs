// Names the functions of a binary by their places in an order that gzip packs well. It looks back
// only 32 KB, and the linker leaves functions that are alike further apart.
//
//   node scripts/rank-functions.mjs FILE.wasm
import fs from 'node:fs';

const [IMPORT_SECTION, CODE_SECTION] = [2, 10];
const WINDOW_BYTES = 16_000;
/** A run of bytes that more functions have says nothing about any of them. */
const MOST_OWNERS = 60;

/** @param {Buffer} bytes */
function parse(bytes) {
  let at = 8;
  const number = () => {
    let [value, shift] = [0, 0];
    do value += (bytes[at] & 127) * 2 ** (7 * shift++);
    while (bytes[at++] > 127);
    return value;
  };
  const sized = (size = number()) => bytes.subarray(at, (at += size));
  for (let imports = 0; ;) {
    const [id, size] = [number(), number()];
    const end = at + size;
    const count = number();
    // One of the imports is the memory.
    if (id === IMPORT_SECTION) imports = count - 1;
    if (id === CODE_SECTION) return {imports, bodies: Array.from({length: count}, () => sized())};
    at = end;
  }
}

/**
 * A hash of each run of 8 bytes.
 * @param {Buffer} body
 */
function runsOf(body) {
  const runs = new Set();
  for (let i = 0; i + 8 <= body.length; i++) {
    const mixed = Math.imul(body.readInt32LE(i), 0x9e3779b1) ^ body.readInt32LE(i + 4);
    runs.add(Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 2);
  }
  return [...runs];
}

/**
 * Each next function is the one that has most in common with those just before.
 * @param {Buffer[]} bodies
 */
function orderOf(bodies) {
  /** @type {Map<number, {owners: number[], inWindow: number}>} */
  const all = new Map();
  const runs = bodies.map((body, owner) =>
    runsOf(body).map((hash) => {
      const run = all.get(hash) ?? {owners: [], inWindow: 0};
      all.set(hash, run);
      run.owners.push(owner);
      return run;
    }),
  );
  const weights = Float64Array.from(runs, ({length}) => 1 / (length + 40));
  const scores = new Float64Array(bodies.length);
  let windowBytes = 0;
  /** @type {(index: number, change: 1 | -1) => void} */
  const count = (index, change) => {
    windowBytes += change * bodies[index].length;
    for (const run of runs[index]) {
      const wasThere = run.inWindow > 0;
      run.inWindow += change;
      if (wasThere === run.inWindow > 0 || run.owners.length > MOST_OWNERS) continue;
      for (const owner of run.owners) scores[owner] += change * weights[owner];
    }
  };
  /** @type {number[]} */
  const order = [];
  for (let oldest = 0; order.length < bodies.length;) {
    let best = 0;
    for (let i = 1; i < scores.length; i++) if (scores[i] > scores[best]) best = i;
    scores[best] = -Infinity;
    order.push(best);
    count(best, 1);
    while (windowBytes > WINDOW_BYTES && oldest < order.length - 1) count(order[oldest++], -1);
  }
  return order;
}

/** @type {(value: number) => number[]} */
const leb = (value) => (value < 128 ? [value] : [128 | (value & 127), ...leb(value >> 7)]);
const withLength = (/** @type {Iterable<number>} */ bytes) => [...leb([...bytes].length), ...bytes];

const file = process.argv[2];
const {imports, bodies} = parse(fs.readFileSync(file));
const order = orderOf(bodies);
const names = bodies.flatMap((_, i) => [
  ...leb(imports + i),
  ...withLength(Buffer.from(`f${String(order.indexOf(i)).padStart(6, '0')}`)),
]);
const functionNames = [1, ...withLength([...leb(bodies.length), ...names])];
const section = [0, ...withLength([...withLength(Buffer.from('name')), ...functionNames])];
fs.appendFileSync(file, Buffer.from(section));
