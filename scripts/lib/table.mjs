/**
 * Lays out a row of a text table: the first cell to the left of its column, the others to the right.
 * @param {number[]} widths
 * @param {string[]} cells
 */
export const tableRow = (widths, cells) =>
  cells
    .map((cell, i) => (i === 0 ? cell.padEnd(widths[i]) : cell.padStart(widths[i] ?? 0)))
    .join('  ')
    .trimEnd();
