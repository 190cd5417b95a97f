// The whole of a worker, in browsers and under Node.
import type {MessagePort} from 'node:worker_threads';

import {READY, type WorkerJob} from './host';
import {importsFor} from './imports';

/** Defined by the line that js/loader/node.ts puts before this script. */
declare const parentPort: MessagePort | undefined;

/** See src/standalone/worker.cc. */
interface WorkerExports extends WebAssembly.Exports {
  _emscripten_stack_restore(top: number): void;
  worker_take_seat(): number;
  worker_serve(seat: number): number;
  worker_abandon(seat: number): void;
}

function instantiate({module, memory, stackTop}: WorkerJob): WorkerExports {
  const exports = new WebAssembly.Instance(module, importsFor(memory)).exports as WorkerExports;
  exports._emscripten_stack_restore(stackTop);
  return exports;
}

function serve(job: WorkerJob, report: (message: string) => void): void {
  let exports: WorkerExports | undefined;
  let seat = 0;
  try {
    exports = instantiate(job);
    seat = exports.worker_take_seat();
    report(READY);
    while (!exports.worker_serve(seat)) exports = instantiate(job);
  } catch (error) {
    // The calling thread is waiting for the task that this one had taken.
    exports?.worker_abandon(seat);
    report(String(error));
  }
}

if (typeof parentPort === 'object') {
  parentPort.on('message', (job: WorkerJob) => serve(job, (text) => parentPort.postMessage(text)));
} else {
  onmessage = ({data}: MessageEvent<WorkerJob>) => serve(data, (text) => postMessage(text));
  onmessageerror = () => postMessage('the shared memory did not arrive');
}
