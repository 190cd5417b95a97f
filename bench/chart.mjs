// Draws a race as an SVG bar chart of speed, in multiples of the old backend's.
import {geometricMean} from './statistics.mjs';

const BASELINE = 'old backend';
const COLOURS = {kestrel: '#e8890c', peer: '#4c8dd6', [BASELINE]: '#a5adb8'};

const WIDTH = 760;
const MARGIN = 20;
const BARS_LEFT = 240;
const LONGEST_BAR = 390;
const BAR_PITCH = 14;
const ROW_GAP = 11;
const HEADER_HEIGHT = 92;

/** @param {string} label */
const colourOf = (label) => /** @type {Record<string, string>} */ (COLOURS)[label] ?? COLOURS.peer;

/**
 * @param {number} x
 * @param {number} y
 * @param {string} content
 */
const text = (x, y, content, attributes = '') =>
  `<text x="${x.toFixed(0)}" y="${y}" ${attributes}>${content}</text>`;

/**
 * @param {number} x
 * @param {number} y
 * @param {number} length
 * @param {string} label
 */
const bar = (x, y, length, label) =>
  `<rect x="${x}" y="${y}" width="${length.toFixed(1)}" height="11" rx="2" fill="${colourOf(label)}"/>`;

/** @param {import('./race.mjs').Row} row */
const speedsOf = ({results}) =>
  Object.entries(results)
    .map(([label, {ratio}]) => ({label, speed: results[BASELINE].ratio / ratio}))
    .sort((a, b) => Number(a.label === BASELINE) - Number(b.label === BASELINE));

/**
 * @param {import('./race.mjs').Row[]} rows
 * @param {string} method
 */
export function drawChart(rows, method) {
  const groups = rows.map(speedsOf);
  const scale = LONGEST_BAR / Math.max(...groups.flat().map(({speed}) => speed));
  const mean = geometricMean(groups.map(([ours]) => ours.speed)).toFixed(1);
  const title = `${mean}× the speed of @tensorflow/tfjs-backend-wasm`;
  const labels = new Set(
    groups
      .toSorted((a, b) => b.length - a.length)
      .flat()
      .map(({label}) => label),
  );
  const shapes = [
    text(MARGIN, 30, title, 'font-size="17" font-weight="600"'),
    text(
      MARGIN,
      50,
      `Geometric mean. ${method}. Longer is faster.`,
      'font-size="13" fill="#59636e"',
    ),
    ...[...labels].flatMap((label, i) => {
      const x = BARS_LEFT + 120 * i;
      return [bar(x, 66, 11, label), text(x + 16, 76, label)];
    }),
  ];
  let y = HEADER_HEIGHT;
  groups.forEach((group, i) => {
    const middle = y + (group.length * BAR_PITCH) / 2 + 3;
    shapes.push(text(BARS_LEFT - 10, middle, rows[i].name, 'text-anchor="end" font-size="13"'));
    for (const {label, speed} of group) {
      const figures = `${speed.toFixed(1)}×`;
      const style = label === 'kestrel' ? 'font-weight="600"' : 'fill="#59636e"';
      shapes.push(bar(BARS_LEFT, y, speed * scale, label));
      shapes.push(text(BARS_LEFT + speed * scale + 6, y + 10, figures, style));
      y += BAR_PITCH;
    }
    y += ROW_GAP;
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y + ROW_GAP}" width="${WIDTH}"`,
    '  role="img" font-family="system-ui, sans-serif" font-size="11.5" fill="#1f2328">',
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
