// wllama, which is llama.cpp in WebAssembly, on a page of Chromium.
import path from 'node:path';

import {launchBrowser} from '../../scripts/lib/chromium.mjs';
import {originalProject} from '../../scripts/lib/libraries.mjs';
import {folderReply, startServer} from '../../scripts/lib/server.mjs';
import {generatedFile} from '../networks/index.mjs';

const PAGE = `<script type="module">
  import {Wllama} from './index.js';
  const files = ['single', 'multi'].map((kind) => kind + '-thread/wllama.wasm');
  const llama = new Wllama(Object.fromEntries(files.map((file) => [file, file])), {suppressNativeLog: true});
  const tokens = (count) => Array.from({length: count}, (_, i) => 300 + 37 * i);
  globalThis.load = async (n_threads) => llama.loadModel([await (await fetch('model')).blob()], {n_threads});
  globalThis.time = async ({after, calls}) => {
    await llama.kvClear();
    await llama.decode(tokens(after), {});
    const start = performance.now();
    for (const token of tokens(calls)) await llama.decode([token], {});
    return (performance.now() - start) / calls;
  };
</script>`;

/**
 * `time` gives the milliseconds of a token, over `calls` of them that follow `after` others.
 * @param {{file: string, after: number, calls: number}} job
 * @param {number} threads
 * @returns {Promise<import('../race.mjs').Engine>}
 */
export async function startWllama({file, ...job}, threads) {
  const project = originalProject({'@wllama/wllama': '2.3.7'});
  const folders = {'/': path.join(project, 'node_modules/@wllama/wllama/esm')};
  /** @type {Record<string, import('../../scripts/lib/server.mjs').Reply>} */
  const replies = {'/': {type: 'text/html', body: PAGE}, '/model': {body: generatedFile(file)}};
  const server = await startServer((name) => replies[name] ?? folderReply(folders, name));
  const browser = await launchBrowser();
  const close = () => (server.close(), browser.close());
  try {
    const page = await browser.newPage();
    await page.goto(server.origin);
    await page.evaluate(`load(${threads})`);
    return {label: 'wllama', close, call: () => page.evaluate(`time(${JSON.stringify(job)})`)};
  } catch (error) {
    await close();
    throw error;
  }
}
