import {readFile} from 'node:fs/promises';
import {availableParallelism} from 'node:os';
import {join} from 'node:path';
import {Worker} from 'node:worker_threads';

import {compileBytes, compileResponse, embedded, fileOf} from './compile';
import type {Host, StartedWorker, WorkerJob} from './host';

async function compile(location: string, signal?: AbortSignal): Promise<WebAssembly.Module> {
  if (/^https?:/.test(location)) return compileResponse(await fetch(location, {signal}));
  return compileBytes(await readFile(location.startsWith('file:') ? new URL(location) : location));
}

function startWorker(job: WorkerJob): StartedWorker {
  const source = `const {parentPort} = require('node:worker_threads');${BUILD_WORKER_SOURCE}`;
  // The program's own options and preloads are not for this script.
  const worker = new Worker(source, {eval: true, execArgv: [], env: {}});
  const answer = new Promise((resolve) => {
    worker.once('message', resolve);
    worker.on('error', (error) => resolve(error.message));
    worker.once('exit', (status) => resolve(`it exited with status ${status}`));
    worker.postMessage(job);
  });
  // Last, since a listener for messages holds the process again. Until the answer, the time limit
  // keeps it alive.
  worker.unref();
  return {answer, terminate: () => void worker.terminate()};
}

export const nodeHost: Host = {
  cores: availableParallelism,
  compile,
  packaged(binary) {
    const location = join(__dirname, fileOf(binary));
    // A program that was bundled for Node has left the file behind, and has the module instead.
    return [{name: location, location, compile: () => compile(location)}, embedded(binary)];
  },
  workerStarters: () => [startWorker],
};
