import type {BinaryName} from '../public';

/** A way to get a binary. */
export interface Source {
  /** How an error names it. */
  readonly name: string;
  /** Its URL or path, if it is a file. */
  readonly location?: string;
  compile(): WebAssembly.Module | Promise<WebAssembly.Module>;
}

/**
 * What a worker is sent. It answers with READY and serves until the pool stops. Any other message
 * is the reason why it cannot serve, or cannot go on.
 */
export interface WorkerJob {
  readonly module: WebAssembly.Module;
  readonly memory: WebAssembly.Memory;
  readonly stackTop: number;
}

export const READY = 'ready';

export interface StartedWorker {
  postMessage(job: WorkerJob): void;
  terminate(): unknown;
}

/** `report` gets the worker's messages, and the reason why there will be no more. */
export type WorkerStarter = (report: (message: unknown) => void) => StartedWorker;

/** What differs between Node, a bundle and a script tag. */
export interface Host {
  /** How many cores the program may keep busy. */
  cores(): number;
  /** Compiles the binary at a URL or path. */
  compile(location: string, signal?: AbortSignal): Promise<WebAssembly.Module>;
  instantiate(
    module: WebAssembly.Module,
    imports: WebAssembly.Imports,
  ): WebAssembly.Instance | Promise<WebAssembly.Instance>;
  /** Where the package keeps its own copy of a binary, best first. */
  packaged(binary: BinaryName): Source[];
  /** The ways to start a worker, best first, given where the binary was found. There may be none. */
  workerStarters(binaryLocation: string | undefined): WorkerStarter[];
  /** Hears that a memory of this size is no longer in use. */
  reportGarbage?(bytes: number): void;
  /** Tells when the page goes away and when it comes back. Returns a function that ends that. */
  watchPage?(onHide: () => void, onShow: () => void): () => void;
}
