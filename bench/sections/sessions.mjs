// onnxruntime-kestrel beside onnxruntime-web: real models under Node, and the start of a page.
import path from 'node:path';
import {gzipSync} from 'node:zlib';

import * as esbuild from 'esbuild';

import {launchBrowser} from '../../scripts/lib/chromium.mjs';
import {difference} from '../../scripts/lib/difference.mjs';
import {TRANSFORMERS, originalProject, transformersProject} from '../../scripts/lib/libraries.mjs';
import {MINILM, MODELS, ensureModel} from '../../scripts/lib/models.mjs';
import {ONNXRUNTIME} from '../../scripts/lib/onnxruntime.mjs';
import {folderReply, startServer} from '../../scripts/lib/server.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {tableRow} from '../../scripts/lib/table.mjs';
import {spawnEngine} from '../engines/node.mjs';
import {startWllama} from '../engines/wllama.mjs';
import {interleave, timerOf} from '../race.mjs';
import {formatBytes, formatMs, formatRatio, summary} from '../statistics.mjs';
import {GENERATION} from '../workloads/generation.mjs';
import {REAL_DECODERS, REAL_MODELS} from '../workloads/sessions.mjs';

const PEER = 'onnxruntime-web';
const ADDON = 'onnxruntime-node';
const WIDTHS = [26, 11, 16, 8, 13, 16, 17, 8];
const CHILD = new URL('../engines/session-child.mjs', import.meta.url);

/**
 * @param {import('../workloads/sessions.mjs').SessionWorkload[]} workloads
 * @param {import('./section.mjs').Settings} settings
 */
async function raceSessions(workloads, {binary, threads, pace}, withAddon = false) {
  const modules = [path.join(ROOT, ONNXRUNTIME), PEER];
  if (withAddon) modules.push(path.join(originalProject(TRANSFORMERS), 'node_modules', ADDON));
  const titles = ['', 'kestrel', PEER, '', 'peak memory', PEER, ...(withAddon ? [ADDON] : [])];
  console.log(tableRow(WIDTHS, titles));
  const ratios = [];
  for (const {name, file, gguf, tolerance = 1e-3} of workloads) {
    await file();
    const engines = modules.map((module) => spawnEngine(path.basename(module), binary, CHILD));
    try {
      await Promise.all(
        engines.map(({call}, i) => call('load', {module: modules[i], name, threads})),
      );
      const pair = engines.slice(0, 2);
      const samples = await Promise.all(pair.map(({call}) => call('sample')));
      if (gguf) engines.push(await startWllama(gguf, threads));
      const [ours, ...peers] = await interleave(engines.map(timerOf), pace);
      const peaks = await Promise.all(pair.map(({call}) => call('peakBytes')));
      const [web, addon = [], wllama] = peers.map(({ms, ratio}) => [
        formatMs(ms),
        formatRatio(ratio),
      ]);
      const cells = [formatMs(ours.ms), ...web, ...peaks.map(formatBytes), ...addon];
      const error = difference([samples[0]], [samples[1]]);
      if (error > tolerance) {
        cells.push(`OUTPUTS DIFFER by ${error.toPrecision(2)}`);
        process.exitCode = 1;
      }
      console.log(tableRow(WIDTHS, [name, ...cells]));
      if (wllama) console.log(tableRow(WIDTHS, ['  wllama, in Chromium', '', ...wllama]));
      ratios.push(peers[0].ratio);
    } finally {
      await Promise.all(engines.map(({close}) => close()));
    }
  }
  console.log(summary(`Against ${PEER}`, ratios));
}

/** @param {number} threads */
const pageScript = (threads) => `
  import {env, pipeline} from '@huggingface/transformers';
  const {versions, wasm} = env.backends.onnx;
  // The files that it would take from a CDN.
  for (const kind in versions.web && wasm.wasmPaths) {
    wasm.wasmPaths[kind] = wasm.wasmPaths[kind].replace(/.*\\//, location.origin + '/ort/');
  }
  wasm.numThreads = ${threads};
  Object.assign(env, {allowRemoteModels: false, allowLocalModels: true, useBrowserCache: false});
  const embed = await pipeline('feature-extraction', '${MINILM}', {dtype: 'q8'});
  await embed('A kestrel hovers over the field.', {pooling: 'mean'});
  globalThis.firstResultMs = performance.now();`;

/**
 * Bundles the page, and serves it. `code` collects what a visitor gets beside the model.
 * @param {string} project
 * @param {number} threads
 */
async function servePage(project, threads) {
  const outdir = path.join(project, 'first-embedding');
  const stdin = {contents: pageScript(threads), resolveDir: project};
  await esbuild.build({stdin, outdir, bundle: true, minify: true, format: 'esm', splitting: true});
  const folders = {
    '/models/': MODELS,
    '/ort/': path.join(project, 'node_modules', PEER, 'dist'),
    '/': outdir,
  };
  /** @type {Map<string, string | Buffer>} */
  const code = new Map();
  const server = await startServer((pathname) => {
    if (pathname === '/')
      return {type: 'text/html', body: '<script type="module" src="stdin.js"></script>'};
    const reply = folderReply(folders, pathname);
    if (reply.body && !pathname.startsWith('/models/')) code.set(pathname, reply.body);
    return reply;
  });
  return {...server, code};
}

/** @type {import('./section.mjs').Section['run']} */
async function firstEmbedding([{name}], {threads, pace}) {
  await ensureModel(MINILM, 'q8');
  const projects = [transformersProject(), originalProject(TRANSFORMERS)];
  const sites = await Promise.all(projects.map((project) => servePage(project, threads)));
  const browser = await launchBrowser();
  try {
    const visits = sites.map(({origin}) => async () => {
      const page = await browser.newPage();
      await page.goto(origin);
      const result = await page.waitForFunction('globalThis.firstResultMs', null, {polling: 100});
      return result.jsonValue().finally(() => page.close());
    });
    const [ours, peer] = await interleave(visits, pace);
    const bytes = sites.map(({code}) =>
      [...code.values()].reduce((sum, body) => sum + gzipSync(body).length, 0),
    );
    const sizes = bytes.map((count) => `${Math.round(count / 1000)} KB`);
    console.log(tableRow(WIDTHS, ['', 'kestrel', PEER]));
    console.log(
      tableRow(WIDTHS, [name, formatMs(ours.ms), formatMs(peer.ms), formatRatio(peer.ratio)]),
    );
    console.log(tableRow(WIDTHS, ['code, gzipped', ...sizes, formatRatio(bytes[1] / bytes[0])]));
  } finally {
    await browser.close();
    sites.forEach(({close}) => close());
  }
}

/** @type {Record<string, any>} */
export const SESSION_SECTIONS = {
  'real-models': {
    title: "Published models through onnxruntime's API, under Node",
    workloads: REAL_MODELS,
    pace: {rounds: 5},
    run: raceSessions,
  },
  'real-decoders': {
    title: 'A token of a published decoder, under Node',
    workloads: REAL_DECODERS,
    pace: {rounds: 3},
    run: raceSessions,
  },
  generation: {
    title: 'Tokens and texts of new sizes, with random weights, under Node',
    workloads: GENERATION,
    pace: {rounds: 3},
    /** @type {typeof raceSessions} */
    run: (workloads, settings) => raceSessions(workloads, settings, true),
  },
  'first-embedding': {
    title: 'A page with Transformers.js and MiniLM in q8, from a local server',
    workloads: [{name: 'first embedding'}],
    pace: {rounds: 5},
    run: firstEmbedding,
  },
};
