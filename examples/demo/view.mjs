// Everything that the page shows.
import {BOX_COLOUR, NO_PEOPLE, STEPS, outline} from '../portrait/pipeline.mjs';

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  // A screen reader would announce every assignment.
  if (element(id).textContent !== text) element(id).textContent = text;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} fraction */
export function showProgress(fraction) {
  element('progress').setAttribute('value', String(fraction));
  say('loading-text', `Loading the models: ${Math.round(100 * fraction)}%`);
}

/**
 * @param {import('./sources.mjs').Frame} frame
 * @param {import('../portrait/pipeline.mjs').Portrait} portrait
 */
export async function showPortrait({image}, {faces, hasPeople, shade}) {
  const data = new ImageData(new Uint8ClampedArray(shade.data), shade.width);
  const shadow = await createImageBitmap(data);
  const {width, height} = image;
  const canvas = /** @type {HTMLCanvasElement} */ (element('picture'));
  Object.assign(canvas, {width, height});
  element('stage').style.aspectRatio = `${width} / ${height}`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.drawImage(image, 0, 0);
  context.drawImage(shadow, 0, 0, width, height);
  shadow.close();
  context.strokeStyle = BOX_COLOUR;
  for (const box of faces.map((face) => outline(face, width, height))) {
    context.lineWidth = box.stroke;
    context.beginPath();
    context.roundRect(box.x, box.y, box.width, box.height, box.radius);
    context.stroke();
  }
  say('faces', hasPeople ? counted(faces.length, 'face') : NO_PEOPLE);
  element('loading').hidden = true;
}

const stepCells = STEPS.map((step) => {
  const row = /** @type {HTMLTableSectionElement} */ (element('steps')).insertRow();
  row.append(Object.assign(document.createElement('th'), {scope: 'row', textContent: step}));
  return [row.insertCell(), row.insertCell()];
});

/**
 * Each list has the milliseconds of the steps, then of the frame. The old backend's may be empty.
 * @param {number[]} ours
 * @param {number[]} old
 */
export function showTimes(ours, old) {
  const frame = STEPS.length;
  Object.entries({ours, old}).forEach(([name, times], column) => {
    stepCells.forEach((cells, step) => (cells[column].textContent = times[step]?.toFixed(1) ?? ''));
    say(`${name}-time`, times.length > 0 ? `${times[frame].toFixed(1)} ms` : '');
    const share = (times[frame] ?? 0) / Math.max(ours[frame], old[frame] ?? 0);
    element(`${name}-bar`).style.transform = `scaleX(${share})`;
  });
  say('ratio', old.length > 0 ? `${(old[frame] / ours[frame]).toFixed(1)}×` : '–');
}
