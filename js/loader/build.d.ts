// What scripts/lib/bundle.mjs fills in.

declare const BUILD_VERSION: string;
/** Changes with the binary's exports. A binary carries it in the name of a custom section. */
declare const BUILD_ABI: string;
/** js/loader/worker.ts, bundled. */
declare const BUILD_WORKER_SOURCE: string;

/** A binary, gzipped and in base64. */
declare module '*-simd.mjs' {
  const text: string;
  export default text;
}
