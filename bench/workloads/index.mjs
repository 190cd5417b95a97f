import {AWKWARD_CALLS} from './awkward.mjs';
import {FAMILIES, NEW_FAMILIES, SMALL_CALLS} from './families.mjs';
import {FILES, INT8_FILES, SEQUENCES} from './files.mjs';
import {HEAVY_PROGRAMS} from './heavy.mjs';
import {LONG_MODELS, MODELS, RECURRENT_MODELS} from './models.mjs';
import {OPS, SMALL_LAYERS} from './ops.mjs';
import {TRAINING} from './training.mjs';

const ALL = [
  OPS,
  SMALL_LAYERS,
  FAMILIES,
  NEW_FAMILIES,
  SMALL_CALLS,
  MODELS,
  LONG_MODELS,
  RECURRENT_MODELS,
  TRAINING,
  FILES,
  SEQUENCES,
  INT8_FILES,
  HEAVY_PROGRAMS,
  AWKWARD_CALLS,
].flat();

/**
 * An engine lives in another process, and is told of a workload by its name.
 * @param {string} name
 */
export function findWorkload(name) {
  const workload = ALL.find((candidate) => candidate.name === name);
  if (!workload) throw new Error(`There is no workload '${name}'.`);
  return workload;
}
