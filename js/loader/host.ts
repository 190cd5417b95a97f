import type {BinaryName} from '../public';

/** A way to get a binary. */
export interface Source {
  /** How an error names it. */
  readonly name: string;
  /** Its URL or path, if it is a file. */
  readonly location?: string;
  compile(): Promise<WebAssembly.Module>;
}

/** What a worker is sent. It answers with READY, or with the reason why it cannot serve. */
export interface WorkerJob {
  readonly module: WebAssembly.Module;
  readonly memory: WebAssembly.Memory;
  readonly stackTop: number;
}

export const READY = 'ready';

export interface StartedWorker {
  /** The worker's answer, or why there will be none. */
  readonly answer: Promise<unknown>;
  terminate(): void;
}

export type WorkerStarter = (job: WorkerJob) => StartedWorker;

/** What differs between Node, a bundle and a script tag. */
export interface Host {
  cores(): number;
  /** Compiles the binary at a URL or path. */
  compile(location: string, signal?: AbortSignal): Promise<WebAssembly.Module>;
  /** Where the package keeps its own copy of a binary, best first. */
  packaged(binary: BinaryName): Source[];
  /** The ways to start a worker, best first, given where the binary was found. */
  workerStarters(binaryLocation: string | undefined): WorkerStarter[];
}
