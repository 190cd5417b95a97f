// The whole of a worker, in browsers and under Node.
import type {MessagePort} from 'node:worker_threads';

import {READY, type WorkerJob} from './host';
import {importsFor} from './imports';

/** Defined by the line that js/loader/node.ts puts before this script. */
declare const parentPort: MessagePort | undefined;

interface WorkerExports extends WebAssembly.Exports {
  _emscripten_stack_restore(top: number): void;
  kestrel_threads_serve(): number;
}

function serve({module, memory, stackTop}: WorkerJob, answer: (message: string) => void): void {
  let exports: WorkerExports;
  try {
    exports = new WebAssembly.Instance(module, importsFor(memory)).exports as WorkerExports;
  } catch (error) {
    answer(String(error));
    return;
  }
  exports._emscripten_stack_restore(stackTop);
  answer(READY);
  exports.kestrel_threads_serve();
}

if (typeof parentPort === 'object') {
  parentPort.once('message', (job: WorkerJob) =>
    serve(job, (text) => parentPort.postMessage(text)),
  );
} else {
  onmessage = ({data}: MessageEvent<WorkerJob>) => serve(data, (text) => postMessage(text));
  onmessageerror = () => postMessage('the shared memory did not arrive');
}
