/**
 * Starts a worker.js, and returns a function that calls its methods, one at a time.
 * @param {(fraction: number) => void} [onProgress]
 * @returns {(method: string, argument?: unknown) => Promise<any>}
 */
export function createEngine(onProgress) {
  const worker = new Worker('worker.js');
  return (method, argument) =>
    new Promise((resolve, reject) => {
      worker.onerror = (event) => reject(new Error(event.message ?? 'A worker did not load.'));
      worker.onmessage = ({data}) => {
        if ('progress' in data) onProgress?.(data.progress);
        else if ('error' in data) reject(new Error(data.error));
        else resolve(data.result);
      };
      worker.postMessage({method, argument});
    });
}
