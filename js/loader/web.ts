import {beside, compileUrl} from './compile';
import type {Host, WorkerStarter} from './host';

const starter =
  (urlOf: () => string): WorkerStarter =>
  (report) => {
    const url = urlOf();
    const worker = new Worker(url);
    worker.onmessage = ({data}) => report(data);
    worker.onerror = (event) => {
      event.preventDefault();
      // A script that is refused or missing raises an event with no message.
      report(event.message || `${url} was refused or not found (is worker-src blob: allowed?)`);
    };
    return worker;
  };

let blobUrl: string | undefined;

/** Needs no file, and works for a script from another origin. */
const fromBlob = starter(
  () =>
    (blobUrl ??= URL.createObjectURL(new Blob([BUILD_WORKER_SOURCE], {type: 'text/javascript'}))),
);

/** The host for a page, a worker of any kind, or an edge runtime. */
export function webHost(packaged: Host['packaged']): Host {
  return {
    cores: () => globalThis.navigator?.hardwareConcurrency || 1,
    compile: compileUrl,
    instantiate: (module, imports) => WebAssembly.instantiate(module, imports),
    packaged,
    // Cloudflare drops the messages of a request that has ended, for which other requests would wait.
    Channel:
      globalThis.navigator?.userAgent === 'Cloudflare-Workers'
        ? undefined
        : (globalThis.MessageChannel as unknown as Host['Channel']),
    workerStarters(binary) {
      if (typeof Worker !== 'function') return [];
      // A Content Security Policy that refuses blobs may still allow a file of its own origin.
      return binary === undefined
        ? [fromBlob]
        : [fromBlob, starter(() => beside(binary, 'kestrel-worker.js'))];
    },
    watchPage(onHide, onShow) {
      addEventListener('pagehide', onHide);
      addEventListener('pageshow', onShow);
      return () => {
        removeEventListener('pagehide', onHide);
        removeEventListener('pageshow', onShow);
      };
    },
  };
}
