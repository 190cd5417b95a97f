// How many cores a Node process may use. In Node 20, availableParallelism ignores a CPU quota.
import {readFileSync} from 'node:fs';
import {availableParallelism} from 'node:os';
import {posix} from 'node:path';

const CGROUPS = '/sys/fs/cgroup';

/** Empty if there is no such file, as on any system but Linux. */
function textOf(file: string): string {
  try {
    return readFileSync(file, 'latin1');
  } catch {
    return '';
  }
}

/** The quota of one control group in cores, from the files of version 2 or of version 1. */
function quotaOf(group: string): number {
  const older = (name: string) => textOf(posix.join(CGROUPS, 'cpu', group, `cpu.cfs_${name}_us`));
  const text = textOf(posix.join(CGROUPS, group, 'cpu.max')) || older('quota') + older('period');
  const [quota = 0, period = 0] = text.split(/\s+/).map(Number);
  // No quota is written as "max" or as -1.
  return quota > 0 && period > 0 ? quota / period : Infinity;
}

export function usableCores(): number {
  const groups = textOf('/proc/self/cgroup');
  const match = /^\d+:(?:\w+,)*cpu(?:,\w+)*:(\/.*)/m.exec(groups) ?? /^0::(\/.*)/m.exec(groups);
  let cores = Math.min(availableParallelism(), quotaOf('/'));
  for (let group = match?.[1] ?? '/'; group !== '/'; group = posix.dirname(group)) {
    cores = Math.min(cores, quotaOf(group));
  }
  return Math.max(1, Math.floor(cores));
}
