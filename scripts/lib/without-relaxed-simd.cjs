// Preloaded so that a Node which has relaxed SIMD runs the tests on the plain SIMD binary.
const env = require('@tensorflow/tfjs-core').env();

env.setFlags({...env.getFlags(), WASM_HAS_RELAXED_SIMD_SUPPORT: false});
