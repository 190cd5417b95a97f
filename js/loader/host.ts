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
 * What a worker is sent. It answers with READY and serves until the pool stops. One that `leads`
 * answers with READY when it has led for as long as it can, and does so again at each AGAIN. Any
 * other answer is the reason why it cannot work, or cannot go on.
 */
export interface WorkerJob {
  readonly module: WebAssembly.Module;
  readonly memory: WebAssembly.Memory;
  readonly stackTop: number;
  readonly leads?: boolean;
}

export const READY = 'ready';
export const AGAIN = 'again';

export interface StartedWorker {
  postMessage(job: WorkerJob | typeof AGAIN): void;
  terminate(): unknown;
  /** Under Node, whether it keeps the process alive. At first it does not. */
  ref?(): void;
  unref?(): void;
}

/** `report` gets the worker's messages, and the reason why there will be no more. */
export type WorkerStarter = (report: (message: unknown) => void) => StartedWorker;

export interface Channel {
  readonly port1: {onmessage: (() => void) | null; close(): void};
  readonly port2: {postMessage(message: null): void};
}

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
  /** A MessageChannel, unless the host has none that can be relied on. */
  readonly Channel: (new () => Channel) | undefined;
  /** Hears that a memory of this size is no longer in use. */
  reportGarbage?(bytes: number): void;
  /** Tells when the page goes away and when it comes back. Returns a function that ends that. */
  watchPage?(onHide: () => void, onShow: () => void): () => void;
}
