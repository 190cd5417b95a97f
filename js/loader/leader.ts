// The worker that takes the calling thread's place during an awaited read. It starts when it is first
// wanted. As the calling thread is then idle, it is no thread more than the program asked for.
import {AGAIN, READY, type StartedWorker, type WorkerJob, type WorkerStarter} from './host';

export class Leader {
  private worker: StartedWorker | undefined;
  private isReady = false;
  private onBack: (() => void) | undefined;

  constructor(
    private starters: readonly WorkerStarter[],
    private readonly job: WorkerJob,
  ) {}

  /** Sends it to work on the plan in the background. Returns false if it is not there, or not yet. */
  lead(onBack: () => void): boolean {
    if (this.worker === undefined) this.start();
    if (!this.isReady) return false;
    this.onBack = onBack;
    this.worker!.ref?.();
    this.worker!.postMessage(AGAIN);
    return true;
  }

  /** No plan may be in the background. */
  end(): unknown {
    const {worker} = this;
    this.starters = [];
    this.worker = this.onBack = undefined;
    this.isReady = false;
    return worker?.terminate();
  }

  private start(): void {
    const [starter, ...others] = this.starters;
    if (starter === undefined) return;
    this.starters = others;
    let worker: StartedWorker | undefined;
    const report = (message: unknown): void => {
      if (worker !== this.worker) return;
      const {onBack} = this;
      this.onBack = undefined;
      this.isReady = message === READY;
      if (!this.isReady) {
        worker?.terminate();
        this.worker = undefined;
      }
      onBack?.();
      if (this.onBack === undefined) this.worker?.unref?.();
    };
    try {
      worker = this.worker = starter(report);
      worker.postMessage(this.job);
    } catch (error) {
      // The pool has warned of the cause, and reads go on in slices.
      report(error);
    }
  }
}
