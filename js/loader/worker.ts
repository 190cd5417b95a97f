// The whole of a worker, in browsers and under Node.
import type {MessagePort} from 'node:worker_threads';

import {AGAIN, READY, type WorkerJob} from './host';
import {importsFor} from './imports';

/** Defined by the line that js/loader/node.ts puts before this script. */
declare const parentPort: MessagePort | undefined;

/** See src/standalone/worker.cc. */
interface WorkerExports extends WebAssembly.Exports {
  _emscripten_stack_restore(top: number): void;
  worker_take_seat(): number;
  worker_serve(seat: number): number;
  worker_abandon(seat: number): void;
  worker_lead(): number;
  worker_abandon_lead(): void;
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

let leader: {job: WorkerJob; exports?: WorkerExports} | undefined;

function lead(report: (message: string) => void): void {
  const {job} = leader!;
  try {
    leader!.exports ??= instantiate(job);
    while (!leader!.exports.worker_lead()) leader!.exports = instantiate(job);
    report(READY);
  } catch (error) {
    // The calling thread goes on by itself, once it has its turn back.
    leader!.exports?.worker_abandon_lead();
    report(String(error));
  }
}

function receive(job: WorkerJob | typeof AGAIN, report: (message: string) => void): void {
  if (job !== AGAIN && !job.leads) return serve(job, report);
  if (job !== AGAIN) leader = {job};
  lead(report);
}

if (typeof parentPort === 'object') {
  parentPort.on('message', (job: WorkerJob) =>
    receive(job, (text) => parentPort.postMessage(text)),
  );
} else {
  onmessage = ({data}: MessageEvent<WorkerJob>) => receive(data, (text) => postMessage(text));
  onmessageerror = () => postMessage('the shared memory did not arrive');
}
