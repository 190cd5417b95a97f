/**
 * @typedef {object} Settings
 * @property {import('../../scripts/lib/cmake.mjs').Binary} binary
 * @property {number} threads In Chromium. Under Node the old backend has only one.
 * @property {import('../race.mjs').Pace} pace
 * @property {boolean} compiles Whether kestrel compiles its models.
 * @property {string} [jsFlags] For Chromium's V8.
 * @property {string} [chart] A file for the SVG.
 */

/**
 * @typedef {object} Section
 * @property {string} title
 * @property {import('../workloads/workload.mjs').Workload[]} workloads
 * @property {Partial<import('../race.mjs').Pace>} [pace] Where it differs from that of a model.
 * @property {(workloads: Section['workloads'], settings: Settings) => Promise<any>} run
 */

export {};
