import {MAX_THREADS} from '../generated/constants';
import {canShareMemory} from './features';
import {READY, type Host, type StartedWorker, type WorkerStarter} from './host';
import {messageOf, warnOnce} from './warn';

const MAX_DEFAULT_THREADS = 8;
const STACK_BYTES = 256 * 1024;
const START_LIMIT_MS = 5000;

/**
 * Half of the logical cores, since the other half are usually hyperthreads or efficiency cores.
 * A machine that reports only two or three has little else to give, and gets two.
 */
function defaultThreadCount(cores: number): number {
  return Math.min(cores, Math.max(2, Math.floor(cores / 2)), MAX_DEFAULT_THREADS);
}

/** How many threads to try for, the caller included. */
export function chooseThreadCount(asked: number | undefined, allowed: boolean, host: Host): number {
  if (allowed && canShareMemory()) {
    return Math.min(asked ?? defaultThreadCount(host.cores()), MAX_THREADS);
  }
  if (asked !== undefined && asked > 1 && !canShareMemory()) {
    warnOnce(
      'isolation',
      `running on one thread, not ${asked}, because the page is not cross-origin isolated. Serve ` +
        'it over HTTPS or from localhost with the headers "Cross-Origin-Opener-Policy: ' +
        'same-origin" and "Cross-Origin-Embedder-Policy: require-corp".',
    );
  }
  return 1;
}

interface Program {
  readonly module: WebAssembly.Module;
  readonly memory: WebAssembly.Memory;
  readonly allocate: (bytes: number) => number;
}

export interface Workers {
  /** How many of them serve the pool. */
  readonly ready: number;
  terminate(): void;
}

/** Starts as many of `count` workers as will start in time. Never fails. */
export async function startWorkers(
  count: number,
  starters: WorkerStarter[],
  {module, memory, allocate}: Program,
): Promise<Workers> {
  // A late worker stays: it may have taken a task, and ending it then would hang the pool.
  const started: StartedWorker[] = [];
  let isLate = false;

  async function startOne(): Promise<unknown> {
    const stack = allocate(STACK_BYTES);
    if (stack === 0) return 'out of memory';
    const stackTop = stack + STACK_BYTES - (stack % 16);
    let answer: unknown;
    for (const start of starters) {
      try {
        const worker = start({module, memory, stackTop});
        started.push(worker);
        answer = await worker.answer;
      } catch (error) {
        answer = messageOf(error);
      }
      if (answer === READY || isLate) break;
    }
    return answer;
  }

  let timer: ReturnType<typeof setTimeout> | undefined;
  const limit = new Promise((resolve) => {
    timer = setTimeout(() => resolve(`no answer in ${START_LIMIT_MS} ms`), START_LIMIT_MS);
  });
  const answers = await Promise.all(
    Array.from({length: count}, () => Promise.race([startOne(), limit])),
  );
  clearTimeout(timer);
  isLate = true;

  const failures = answers.filter((answer) => answer !== READY);
  const ready = count - failures.length;
  if (failures.length > 0) {
    warnOnce(
      'workers',
      `running on ${ready + 1} of ${count + 1} threads, because a worker did not start: ` +
        `${String(failures[0])}.`,
    );
  }
  return {ready, terminate: () => started.forEach((worker) => worker.terminate())};
}
