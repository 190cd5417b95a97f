// The package's types. js/public.check.ts holds each entry point to them.
import {
  DataId,
  DataType,
  KernelBackend,
  MemoryInfo,
  TensorInfo,
  TypedArray,
} from '@tensorflow/tfjs-core';

/** The two binaries: 'relaxed-simd' where the engine has those instructions, and else 'simd'. */
export type BinaryName = 'simd' | 'relaxed-simd';

/** Where each binary is, by our file names or by those of `@tensorflow/tfjs-backend-wasm`. */
export interface WasmFileMap {
  'kestrel-simd.wasm'?: string;
  'kestrel-relaxed-simd.wasm'?: string;
  'tfjs-backend-wasm.wasm'?: string;
  'tfjs-backend-wasm-simd.wasm'?: string;
  'tfjs-backend-wasm-threaded-simd.wasm'?: string;
}

/** What `tf.memory()` returns while the backend is 'wasm'. */
export interface WasmMemoryInfo extends MemoryInfo {
  /** The bytes of the wasm heap that are in use: by tensors, packed weights and pending work. */
  numBytesInHeap: number;
  /** The size of the wasm memory, which never shrinks. */
  numBytesInHeapAllocated: number;
}

/** The class of `tf.backend()` while the backend is 'wasm'. `tf.setBackend` constructs it. */
export declare class BackendWasm extends KernelBackend {
  private constructor();

  /** A copy of a tensor's elements, or of those from `start` to before `end`. */
  readSync(dataId: DataId, start?: number, end?: number): TypedArray | Uint8Array[];

  /** Makes the result of a kernel of your own, from `values` or of zeros. */
  makeOutput(
    shape: number[],
    dtype: DataType,
    memoryOffset?: null,
    values?: TypedArray | Uint8Array[],
  ): TensorInfo;
}

/** The version of this package. */
export declare const version_wasm: string;

/**
 * Sets how many threads the next start uses, the calling one included: 1 to 64, or -1 for a number
 * that suits the machine.
 */
export declare function setThreadsCount(numThreads: number): void;

/**
 * How many threads share the work. With the default count, that includes workers that are still on
 * their way. Throws if the backend has not started.
 */
export declare function getThreadsCount(): number;

/** Which binary runs. Throws if the backend has not started. */
export declare function getBinaryName(): BinaryName;

/**
 * Tells the next start where to look for the binary first. It needs no such call to find the one
 * that came with the package.
 *
 * @param prefixOrFileMap What goes before a binary's file name, or the location of each.
 * @param usePlatformFetch Whether to load it with `tf.util.fetch`.
 */
export declare function setWasmPaths(
  prefixOrFileMap: string | WasmFileMap,
  usePlatformFetch?: boolean,
): void;

/**
 * Like `setWasmPaths`, with the location of one binary.
 *
 * @deprecated Use `setWasmPaths`, which lets each engine get the binary that is fastest on it.
 */
export declare function setWasmPath(path: string, usePlatformFetch?: boolean): void;

/**
 * Gives the next start a binary that is already compiled, for hosts that forbid compiling bytes.
 * It takes the place of `setWasmPaths`. Throws if the module is not one of this release's binaries.
 *
 * @param module A `WebAssembly.Module` of `kestrel-simd.wasm` or `kestrel-relaxed-simd.wasm`.
 */
export declare function setWasmModule(module: object): void;

/**
 * Registers the backend with a program's own copy of tfjs-core, or once more after
 * `tf.removeBackend('wasm')`.
 *
 * @param tf The namespace of `@tensorflow/tfjs-core`, or one that includes it.
 */
export declare function register(tf: object): void;

/** A function that replays a trace where it can. */
export interface CompiledFunction<Args extends unknown[], Result> {
  (...args: Args): Result;
  /** Frees the traces, and the weights that only they still hold. Results stay valid. */
  dispose(): void;
}

/** What no function is, unless `Result` is `any` or holds no promise. */
type Synchronous<Result> = 0 extends 1 & Result
  ? unknown
  : [Extract<Result, PromiseLike<unknown>>] extends [never]
    ? unknown
    : 'compile takes a synchronous function';

/**
 * Makes a synchronous function of tensors faster. Once two calls with the same shapes, dtypes and
 * other arguments have done the same, that is replayed and `fn` is not called. Each call runs in a
 * `tf.tidy`, and the caller owns the results. What cannot be replayed calls `fn`, with one warning.
 */
export declare function compile<Args extends unknown[], Result>(
  fn: ((...args: Args) => Result) & Synchronous<Result>,
): CompiledFunction<Args, Result>;

/** One step of a plan. */
export interface ProfileStep {
  /** The ops that it fused, with spaces between. */
  ops: string;
  /** The shapes of its inputs. */
  inputs: string;
  output: string;
  kernel: string;
  threads: number;
  ms: number;
  /** As the ops define them, whatever the kernel saves. 0 unless it is a product. */
  gigaMultiplyAddsPerSecond: number;
}

/** The steps in the order in which they ran, for `console.table`. */
export interface Profile<Result> extends Array<ProfileStep> {
  /** The time outside all plans: TF.js, the program's own code, uploads and downloads. */
  recordingMs: number;
  /** The time to fuse ops, choose kernels and find memory. */
  planningMs: number;
  /** The sum of the steps. */
  runningMs: number;
  /** The most bytes at once in tensors, and in a plan and its packed weights. */
  peakBytes: number;
  /** The kind of tile that the kernels used: see the flag `WASM_TILES`. */
  tiles: 'narrow' | 'wide';
  /** What the function returned. */
  readonly result: Result;
}

/** Calls `fn`, computes the tensors that it returns, and tells where the time went. */
export declare function profile<Result>(fn: () => Promise<Result>): Promise<Profile<Result>>;
export declare function profile<Result>(fn: () => Result): Profile<Result>;
