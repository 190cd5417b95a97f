// The workers of one instance, from their start to their end.
import {READY, type StartedWorker, type WorkerJob, type WorkerStarter} from './host';
import {Leader} from './leader';
import {messageOf, warnOnce} from './warn';

const STACK_BYTES = 256 * 1024;
const START_LIMIT_MS = 5000;

export interface PoolExports extends WebAssembly.Exports {
  malloc(bytes: number): number;
  kestrel_threads_use(count: number): number;
  kestrel_threads_stop(): number;
}

interface Member {
  readonly job: WorkerJob;
  state: 'starting' | 'serving' | 'failed';
  worker?: StartedWorker;
}

export class Pool {
  readonly leader: Leader | undefined;
  private readonly members: Member[] = [];
  private state: 'running' | 'paused' | 'ended' = 'running';
  private firstFault: string | undefined;
  private onSettled: (() => void) | undefined;

  /** Starts workers for `count` threads. Work goes on without those that are late. Never fails. */
  constructor(
    count: number,
    starters: readonly WorkerStarter[],
    private readonly exports: PoolExports,
    {module, memory}: Omit<WorkerJob, 'stackTop'>,
  ) {
    const newJob = (): WorkerJob => {
      const stack = exports.malloc(STACK_BYTES) >>> 0;
      return {module, memory, stackTop: stack && stack + STACK_BYTES - (stack % 16)};
    };
    for (let i = 1; i < count; i++) this.members.push({job: newJob(), state: 'starting'});
    const job = count > 1 ? newJob() : undefined;
    this.leader = job?.stackTop ? new Leader(starters, {...job, leads: true}) : undefined;
    exports.kestrel_threads_use(count);
    for (const member of this.members) {
      if (member.job.stackTop === 0) this.fail(member, 'out of memory');
      else this.start(member, starters);
    }
  }

  /** The caller, and every worker that has not failed. */
  get threads(): number {
    return 1 + this.members.filter(({state}) => state !== 'failed').length;
  }

  /** Waits until each worker serves or has failed. One that takes too long counts as failed. */
  async settle(): Promise<void> {
    if (this.starting().length === 0) return;
    // Under Node this timer also keeps the process alive.
    const timer = setTimeout(() => {
      for (const late of this.starting()) this.fail(late, `no answer in ${START_LIMIT_MS} ms`);
    }, START_LIMIT_MS);
    await new Promise<void>((resolve) => (this.onSettled = resolve));
    clearTimeout(timer);
  }

  /** Sends the workers back to their event loops, where any engine can end them. */
  pause(): void {
    this.state = 'paused';
    this.exports.kestrel_threads_stop();
  }

  resume(): void {
    if (this.state !== 'paused') return;
    this.state = 'running';
    this.exports.kestrel_threads_use(this.threads);
    for (const {state, worker, job} of this.members) {
      if (state !== 'failed') worker?.postMessage(job);
    }
  }

  /** Resolves when the workers are gone, on a host that tells. */
  end(): Promise<unknown> {
    this.pause();
    this.state = 'ended';
    const endings = this.members.map(({worker}) => worker?.terminate());
    return Promise.allSettled([...endings, this.leader?.end()]);
  }

  private starting(): Member[] {
    return this.members.filter(({state}) => state === 'starting');
  }

  private start(member: Member, [starter, ...others]: readonly WorkerStarter[]): void {
    let isCurrent = true;
    const report = (message: unknown): void => {
      if (!isCurrent || member.state === 'failed' || this.state === 'ended') return;
      if (message === READY) {
        member.state = 'serving';
        this.checkSettled();
        return;
      }
      isCurrent = false;
      member.worker?.terminate();
      member.worker = undefined;
      if (member.state === 'starting' && others.length > 0) this.start(member, others);
      else this.fail(member, String(message));
    };
    try {
      member.worker = starter!(report);
      member.worker.postMessage(member.job);
    } catch (error) {
      report(messageOf(error));
    }
  }

  // A late worker is not ended: it may have taken a task, for which the caller would wait forever.
  private fail(member: Member, cause: string): void {
    const neverServed = member.state === 'starting';
    member.state = 'failed';
    this.firstFault ??= `${neverServed ? 'did not start' : 'stopped'}: ${cause}`;
    // Workers take the lowest free seats, so one that never came leaves the last seat empty.
    if (neverServed && this.state === 'running') this.exports.kestrel_threads_use(this.threads);
    this.checkSettled();
  }

  private checkSettled(): void {
    if (this.starting().length > 0) return;
    if (this.firstFault !== undefined) {
      const threads = `${this.threads} of ${this.members.length + 1} threads`;
      warnOnce('workers', `running on ${threads}, because a worker ${this.firstFault}.`);
    }
    this.onSettled?.();
  }
}
