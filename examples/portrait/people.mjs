// Asks MoveNet for a second opinion: the other models also see people in cups, cats and houses.

/** @typedef {import('./faces.mjs').Face} Face */

const INPUT_SIZE = 192;

/** The side of a view, in faces. It takes in the shoulders, at any distance. */
const VIEW_SIZE = 4;

/** Of the 17 keypoints, the nose, the eyes and the ears come first. */
const HEAD_POINTS = 5;
const BODY_POINTS = 17;

/** Mean scores of the head. False faces reach 0.35, and the best face of a group gets above 0.4. */
const SURE_HEAD = 0.4;
const HEAD_IN_COMPANY = 0.3;

/** With no face to look at, the whole pose and the mask must agree. Each alone is easily fooled. */
const SURE_BODY = 0.3;
const SMALLEST_BODY = 0.1;

/**
 * The squares for MoveNet to look at, as boxes for cropAndResize: one around each face, or else
 * one around the whole picture.
 * @param {Face[]} faces
 * @param {{width: number, height: number}} picture
 */
export function views(faces, {width, height}) {
  const longest = Math.max(width, height);
  if (faces.length === 0) return [[0, 0, longest / height, longest / width]];
  return faces.map(({left, top, right, bottom}) => {
    const side = VIEW_SIZE * Math.max((right - left) * width, (bottom - top) * height);
    const [w, h] = [side / width, side / height];
    const [x, y] = [(left + right) / 2 - w / 2, (top + bottom) / 2 - h / 3];
    return [y, x, y + h, x + w];
  });
}

/**
 * @param {import('./faces.mjs').Tf} tf
 * @param {import('@tensorflow/tfjs-converter').GraphModel} model
 * @param {import('@tensorflow/tfjs-core').Tensor4D} picture RGB from 0 to 1, in a batch of one.
 * @param {import('@tensorflow/tfjs-core').Tensor2D} view
 */
export function guessPose(tf, model, picture, view) {
  const square = tf.image.cropAndResize(picture, view, [0], [INPUT_SIZE, INPUT_SIZE]);
  const pose = model.predict(tf.cast(tf.mul(square, 255), 'int32'));
  return /** @type {import('@tensorflow/tfjs-core').Tensor} */ (pose);
}

/**
 * @param {Float32Array} pose A y, an x and a score for each keypoint.
 * @param {number} points
 */
const meanScore = (pose, points) =>
  pose.subarray(0, 3 * points).reduce((sum, value, i) => (i % 3 === 2 ? sum + value : sum), 0) /
  points;

/**
 * Keeps the faces that belong to people.
 * @param {Face[]} guesses
 * @param {Float32Array[]} poses The values of what guessPose gave, for each of the views.
 * @param {number} covered The mask's share of the picture.
 */
export function confirm(guesses, poses, covered) {
  if (guesses.length === 0) {
    const hasPeople = covered >= SMALLEST_BODY && meanScore(poses[0], BODY_POINTS) >= SURE_BODY;
    return {faces: [], hasPeople};
  }
  const heads = poses.map((pose) => meanScore(pose, HEAD_POINTS));
  const hasPeople = heads.some((score) => score >= SURE_HEAD);
  return {faces: guesses.filter((_, i) => hasPeople && heads[i] >= HEAD_IN_COMPANY), hasPeople};
}
