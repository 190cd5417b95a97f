// The sections that race this backend against another engine.
import fs from 'node:fs';

import {drawChart} from '../chart.mjs';
import {withBrowserEngines} from '../engines/browser.mjs';
import {CPU, OLD, kestrel, withNodeEngines} from '../engines/node.mjs';
import {race} from '../race.mjs';
import {AWKWARD_CALLS} from '../workloads/awkward.mjs';
import {FAMILIES, NEW_FAMILIES, SMALL_CALLS} from '../workloads/families.mjs';
import {FILES, INT8_FILES, SEQUENCES} from '../workloads/files.mjs';
import {MODELS, RECURRENT_MODELS} from '../workloads/models.mjs';
import {LARGE_CONVOLUTIONS, OPS, SMALL_LAYERS} from '../workloads/ops.mjs';
import {TRAINING} from '../workloads/training.mjs';

/** @typedef {import('./section.mjs').Section} Section */

const OP_PACE = {warmUpMs: 300, roundMs: 50};
const CALL_PACE = {warmUpMs: 120, roundMs: 25, rounds: 5};

/**
 * @param {import('../engines/node.mjs').NodeEngine} peer
 * @returns {Section['run']}
 */
const against =
  (peer) =>
  (workloads, {binary, pace, compiles}) =>
    withNodeEngines([kestrel(binary, 1, 'kestrel', compiles), peer], binary, (engines) =>
      race(engines, workloads, pace),
    );

/** @type {Section['run']} */
const againstOneThread = (workloads, {binary, pace}) =>
  withNodeEngines(
    [kestrel(binary, 2, 'two threads'), kestrel(binary, 1, 'one thread')],
    binary,
    (engines) => race(engines, workloads, pace),
  );

/** @type {Section['run']} */
const inChromium = (workloads, {threads, pace, chart, compiles, jsFlags}) =>
  withBrowserEngines(workloads, {threads, compiles, jsFlags}, async (engines, version) => {
    const count = threads === 1 ? 'one thread' : `${threads} threads`;
    const method = [version, count, compiles && 'compiled', jsFlags].filter(Boolean).join(', ');
    console.log(method);
    const rows = await race(engines, workloads, pace);
    if (chart) fs.writeFileSync(chart, drawChart(rows, method));
  });

/** @type {Record<string, Section>} */
export const SPEED_SECTIONS = {
  ops: {title: 'Windows and matMul', workloads: OPS, pace: OP_PACE, run: against(OLD)},
  families: {title: 'Families of kernels', workloads: FAMILIES, pace: CALL_PACE, run: against(OLD)},
  awkward: {title: 'Awkward calls', workloads: AWKWARD_CALLS, pace: CALL_PACE, run: against(OLD)},
  'new-families': {
    title: 'Families that the old backend lacks',
    workloads: NEW_FAMILIES,
    pace: CALL_PACE,
    run: against(CPU),
  },
  threads: {
    title: 'Two threads on large convolutions',
    workloads: LARGE_CONVOLUTIONS,
    pace: {rounds: 15},
    run: againstOneThread,
  },
  'threads-small': {
    title: 'Two threads on small ops',
    workloads: [...SMALL_LAYERS, ...SMALL_CALLS],
    pace: {...OP_PACE, roundMs: 25, rounds: 15},
    run: againstOneThread,
  },
  training: {
    title: 'Training',
    workloads: TRAINING,
    pace: {warmUpMs: 1500, rounds: 5},
    run: against(CPU),
  },
  models: {title: 'Models', workloads: MODELS, run: against(OLD)},
  recurrent: {title: 'Recurrent layers', workloads: RECURRENT_MODELS, run: against(OLD)},
  'models-simd': {
    title: 'Models on the plain SIMD binary',
    workloads: MODELS,
    run: (workloads, settings) => against(OLD)(workloads, {...settings, binary: 'simd'}),
  },
  'browser-ops': {
    title: 'Windows and matMul in Chromium',
    workloads: OPS,
    pace: OP_PACE,
    run: inChromium,
  },
  browser: {title: 'Models in Chromium', workloads: MODELS, run: inChromium},
  files: {title: 'ONNX and TFLite files in Chromium', workloads: FILES, run: inChromium},
  sequences: {title: 'Transformers and an LSTM in Chromium', workloads: SEQUENCES, run: inChromium},
  int8: {title: 'Quantized convolutional nets in Chromium', workloads: INT8_FILES, run: inChromium},
};
