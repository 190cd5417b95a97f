// How many threads to try for.
import {MAX_THREADS} from '../generated/constants';
import {canShareMemory} from './features';
import type {Host} from './host';
import {warnOnce} from './warn';

const MAX_DEFAULT_THREADS = 8;

/**
 * Half of the logical cores, since the other half are usually hyperthreads or efficiency cores.
 * A machine that reports only two or three has little else to give, and gets two.
 */
function defaultThreadCount(cores: number): number {
  return Math.min(cores, Math.max(2, Math.floor(cores / 2)), MAX_DEFAULT_THREADS);
}

/** Why this host has no threads, if it has none. */
function obstacleIn(host: Host): string | undefined {
  if (host.workerStarters(undefined).length === 0) return 'this host cannot start workers.';
  if (canShareMemory()) return undefined;
  return (
    'the page is not cross-origin isolated. Serve it over HTTPS or from localhost with the headers ' +
    '"Cross-Origin-Opener-Policy: same-origin" and "Cross-Origin-Embedder-Policy: require-corp".'
  );
}

/** The count includes the caller. */
export function chooseThreadCount(asked: number | undefined, allowed: boolean, host: Host): number {
  const obstacle = obstacleIn(host);
  if (obstacle === undefined) {
    return allowed ? Math.min(asked ?? defaultThreadCount(host.cores()), MAX_THREADS) : 1;
  }
  if (asked !== undefined && asked > 1) {
    warnOnce('isolation', `running on one thread, not ${asked}, because ${obstacle}`);
  }
  return 1;
}
