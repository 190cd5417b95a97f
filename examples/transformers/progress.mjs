// A bar for the download of a model, as a `progress_callback` of Transformers.js.
const WIDTH = 30;

let shown = -1;

export function showProgress({status, progress, total}) {
  if (!process.stderr.isTTY) return;
  if (status === 'ready') process.stderr.write('\r\x1b[K');
  if (status !== 'progress_total' || Math.floor(progress) === shown) return;
  shown = Math.floor(progress);
  const bar = '#'.repeat((shown * WIDTH) / 100).padEnd(WIDTH, '.');
  process.stderr.write(`\rLoading the model [${bar}] ${shown}% of ${Math.round(total / 1e6)} MB`);
}
