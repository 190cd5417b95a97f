// Finds faces with BlazeFace.

/** @typedef {typeof import('@tensorflow/tfjs-core')} Tf */
/** @typedef {import('@tensorflow/tfjs-core').Tensor} Tensor */

/**
 * A box in fractions of the picture's width and height, and how sure the model is of it.
 * @typedef {{left: number, top: number, right: number, bottom: number, score: number}} Face
 */

const INPUT_SIZE = 256;
const MIN_SCORE = 0.5;
const SAME_FACE_OVERLAP = 0.3;

/** The model guesses several boxes in each cell of two grids. */
const GRIDS = [
  {cells: 16, guesses: 2},
  {cells: 8, guesses: 6},
];

/** A guess is a centre and a size, then six landmarks. */
const GUESS_LENGTH = 16;

/** @param {number} fraction */
const clamp = (fraction) => Math.min(Math.max(fraction, 0), 1);

/** @param {Omit<Face, 'score'>} box */
const area = ({left, top, right, bottom}) => Math.max(right - left, 0) * Math.max(bottom - top, 0);

/**
 * Intersection over union.
 * @param {Face} a
 * @param {Face} b
 */
function overlap(a, b) {
  const shared = area({
    left: Math.max(a.left, b.left),
    top: Math.max(a.top, b.top),
    right: Math.min(a.right, b.right),
    bottom: Math.min(a.bottom, b.bottom),
  });
  return shared / (area(a) + area(b) - shared);
}

/**
 * Averages the guesses that overlap. On video that is steadier than keeping only the best.
 * @param {Face[]} guesses
 */
function merge(guesses) {
  /** @type {Face[][]} */
  const groups = [];
  for (const guess of guesses.toSorted((a, b) => b.score - a.score)) {
    const group = groups.find(([best]) => overlap(best, guess) > SAME_FACE_OVERLAP);
    if (group) group.push(guess);
    else groups.push([guess]);
  }
  return groups.map((group) => {
    const total = group.reduce((sum, {score}) => sum + score, 0);
    /** @param {keyof Face} edge */
    const mean = (edge) => clamp(group.reduce((sum, g) => sum + g[edge] * g.score, 0) / total);
    const [left, top, right, bottom] = [mean('left'), mean('top'), mean('right'), mean('bottom')];
    return {left, top, right, bottom, score: group[0].score};
  });
}

/**
 * @param {Float32Array[]} outputs
 * @param {number} width The size of the picture inside the model's input.
 * @param {number} height
 */
function decode(outputs, width, height) {
  return GRIDS.flatMap(({cells, guesses}) => {
    const count = cells * cells * guesses;
    const [logits, boxes] = [count, count * GUESS_LENGTH].map(
      (size) => /** @type {Float32Array} */ (outputs.find(({length}) => length === size)),
    );
    /** @type {Face[]} */
    const found = [];
    logits.forEach((logit, i) => {
      const score = 1 / (1 + Math.exp(-logit));
      if (score < MIN_SCORE) return;
      const cell = Math.floor(i / guesses);
      const [dx, dy, w, h] = boxes.subarray(i * GUESS_LENGTH);
      const x = (((cell % cells) + 0.5) * INPUT_SIZE) / cells + dx;
      const y = ((Math.floor(cell / cells) + 0.5) * INPUT_SIZE) / cells + dy;
      const [left, right] = [(x - w / 2) / width, (x + w / 2) / width];
      found.push({left, right, top: (y - h / 2) / height, bottom: (y + h / 2) / height, score});
    });
    return found;
  });
}

/**
 * The model misses stretched faces, so the picture keeps its shape in a corner of the square.
 * @param {number[]} sides
 */
const fitted = (sides) => sides.map((side) => Math.ceil((side * INPUT_SIZE) / Math.max(...sides)));

/**
 * @param {Tf} tf
 * @param {import('@tensorflow/tfjs-converter').GraphModel} model
 * @param {import('@tensorflow/tfjs-core').Tensor4D} picture RGB from 0 to 1, in a batch of one.
 */
export function guessFaces(tf, model, picture) {
  const [height, width] = fitted(picture.shape.slice(1, 3));
  const scaled = tf.image.resizeBilinear(picture, [height, width], false, true);
  const square = tf.pad(scaled, [
    [0, 0],
    [0, INPUT_SIZE - height],
    [0, INPUT_SIZE - width],
    [0, 0],
  ]);
  return /** @type {Tensor[]} */ (model.predict(tf.sub(tf.mul(square, 2), 1)));
}

/**
 * Returns the faces from left to right.
 * @param {Float32Array[]} guesses The values of what guessFaces gave.
 * @param {{width: number, height: number}} picture
 */
export function toFaces(guesses, picture) {
  const [height, width] = fitted([picture.height, picture.width]);
  return merge(decode(guesses, width, height)).sort((a, b) => a.left - b.left);
}
