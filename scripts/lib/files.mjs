// Sorts the project's files by the tools that check them.
import fs from 'node:fs';
import path from 'node:path';

import {ROOT, ScriptError, capture} from './shell.mjs';

/**
 * @param {string[]} names Files or folders, from where the user typed. None means every file.
 */
export function projectFiles(names) {
  const from = process.env.INIT_CWD ?? process.cwd();
  const paths = names.map((name) => path.resolve(from, name));
  const absent = paths.find((file) => !fs.existsSync(file));
  if (absent) throw new ScriptError(`There is no ${absent}.`);
  const listed = capture('git', ['ls-files', '-z', '-co', '--exclude-standard', '--', ...paths]);
  if (listed === undefined) throw new ScriptError('git could not list the files of the checkout.');
  const files = listed.split('\0').filter((file) => file && fs.existsSync(path.join(ROOT, file)));
  return {
    cpp: files.filter((file) => /\.(cc?|h)$/.test(file)),
    js: files.filter((file) => /\.([cm]?js|ts)$/.test(file)),
  };
}

/**
 * The path of a program that an npm package installed.
 * @param {string} name
 */
export const npmTool = (name) => path.join(ROOT, 'node_modules', '.bin', name);
