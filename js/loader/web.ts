import {beside, compileUrl} from './compile';
import type {Host, StartedWorker, WorkerJob} from './host';

function startWorker(url: string, job: WorkerJob): StartedWorker {
  const worker = new Worker(url);
  const answer = new Promise((resolve) => {
    worker.onmessage = ({data}) => resolve(data);
    worker.onerror = (event) => {
      event.preventDefault();
      // A script that is refused or missing raises an event with no message.
      resolve(event.message || `${url} was refused or not found (is worker-src blob: allowed?)`);
    };
    worker.postMessage(job);
  });
  return {answer, terminate: () => worker.terminate()};
}

let blobUrl: string | undefined;

/** Needs no file, and works for a script from another origin. */
function startFromBlob(job: WorkerJob): StartedWorker {
  blobUrl ??= URL.createObjectURL(new Blob([BUILD_WORKER_SOURCE], {type: 'text/javascript'}));
  return startWorker(blobUrl, job);
}

/** The host for a page or a Web Worker. */
export function webHost(packaged: Host['packaged']): Host {
  return {
    cores: () => navigator.hardwareConcurrency || 1,
    compile: compileUrl,
    packaged,
    // A Content Security Policy that refuses blobs may still allow a file of its own origin.
    workerStarters: (binary) =>
      binary === undefined
        ? [startFromBlob]
        : [startFromBlob, (job) => startWorker(beside(binary, 'kestrel-worker.js'), job)],
  };
}
