/** When false, every op is computed before its kernel returns, and nothing is fused across ops. */
export const DEFERRED_FLAG = 'WASM_DEFERRED_EXECUTION';

/** When false, no convolution uses Winograd's method. */
export const WINOGRAD_FLAG = 'WASM_WINOGRAD_CONVOLUTION';

/** 'narrow' or 'wide' forces that kind of tile. With 'auto', short timings choose. */
export const TILES_FLAG = 'WASM_TILES';
