import {buildSync} from 'esbuild';

import {ROOT} from './shell.mjs';

/**
 * Imports a TypeScript file of the shim, for its tables.
 * @param {string} file
 */
export function importSource(file) {
  const options = {absWorkingDir: ROOT, entryPoints: [file], bundle: true};
  const [{text}] = buildSync({...options, format: 'esm', write: false}).outputFiles;
  return import(`data:text/javascript,${encodeURIComponent(text)}`);
}
