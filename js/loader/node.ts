import {readFileSync} from 'node:fs';
import {readFile} from 'node:fs/promises';
import {join} from 'node:path';
import {MessageChannel, Worker} from 'node:worker_threads';

import {compileBytes, compileResponse, embedded, fileOf} from './compile';
import {usableCores} from './cores';
import type {Host, StartedWorker} from './host';

async function compile(location: string, signal?: AbortSignal): Promise<WebAssembly.Module> {
  if (/^https?:/.test(location)) return compileResponse(await fetch(location, {signal}));
  return compileBytes(await readFile(location.startsWith('file:') ? new URL(location) : location));
}

function startWorker(report: (message: unknown) => void): StartedWorker {
  const source = `const {parentPort} = require('node:worker_threads');${BUILD_WORKER_SOURCE}`;
  // The program's own options and preloads are not for this script.
  const worker = new Worker(source, {eval: true, execArgv: [], env: {}});
  worker.on('message', report);
  worker.on('error', (error) => report(error.message));
  worker.on('exit', (status) => report(`it exited with status ${status}`));
  // Last, since a listener for messages holds the process again.
  worker.unref();
  return worker;
}

let garbageBytes = 0;

/**
 * V8 does not count a shared memory when it decides to collect garbage, so removed backends would
 * pile up. It does collect at once for over 2 GiB of new plain buffers, whose pages cost nothing as
 * long as nobody touches them.
 */
function reportGarbage(bytes: number): void {
  garbageBytes += bytes;
  if (garbageBytes < 2 ** 27) return;
  garbageBytes = 0;
  try {
    Array.from({length: 3}, () => new ArrayBuffer(2 ** 30));
  } catch {
    // An engine collects before it refuses, which serves as well.
  }
}

/**
 * The package's own binary starts without waiting for any event. So the backend is ready before any
 * file or response that the program has asked for, even if it does not await the start.
 */
export const nodeHost: Host = {
  cores: usableCores,
  compile,
  instantiate: (module, imports) => new WebAssembly.Instance(module, imports),
  packaged(binary) {
    const location = join(__dirname, fileOf(binary));
    const compileNow = () => new WebAssembly.Module(readFileSync(location));
    // A program that was bundled for Node has left the file behind, and has the module instead.
    return [{name: location, location, compile: compileNow}, embedded(binary)];
  },
  Channel: MessageChannel as unknown as Host['Channel'],
  reportGarbage,
  workerStarters: () => [startWorker],
};
