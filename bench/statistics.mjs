export {median} from '../examples/portrait/pipeline.mjs';

/** @param {number[]} values */
export const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/** @param {number} ms */
export const formatMs = (ms) => `${ms < 100 ? ms.toPrecision(3) : ms.toFixed(0)} ms`;

/** @param {number} ratio */
export const formatRatio = (ratio) => `${ratio.toFixed(2)}x`;

/** @param {number} bytes */
export const formatBytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/**
 * @param {string} what
 * @param {number[]} ratios
 */
export const summary = (what, ratios) =>
  `${what}: geometric mean ${formatRatio(geometricMean(ratios))}, ` +
  `lowest ${formatRatio(Math.min(...ratios))}`;
