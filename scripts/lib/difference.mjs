/** An output of next to nothing is all rounding error, so it is measured against this. */
const LEAST_MAGNITUDE = 1e-3;

/**
 * The largest difference between two sets of outputs, each relative to its largest magnitude.
 * It is infinite if their lengths, NaNs or infinities do not match.
 * @param {ArrayLike<number>[]} actual
 * @param {ArrayLike<number>[]} expected
 */
export function difference(actual, expected) {
  if (actual.length !== expected.length) return Infinity;
  const differences = expected.map((wanted, output) => {
    const got = actual[output];
    if (got.length !== wanted.length) return Infinity;
    let [error, magnitude] = [0, LEAST_MAGNITUDE];
    for (let i = 0; i < wanted.length; i++) {
      if (Number.isFinite(wanted[i]) && Number.isFinite(got[i])) {
        error = Math.max(error, Math.abs(got[i] - wanted[i]));
        magnitude = Math.max(magnitude, Math.abs(wanted[i]));
      } else if (!Object.is(got[i], wanted[i])) {
        return Infinity;
      }
    }
    return error / magnitude;
  });
  return Math.max(0, ...differences);
}
