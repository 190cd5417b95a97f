// Checks the named files or folders, or all of them, and reports every tool's findings.
import {execFile} from 'node:child_process';
import os from 'node:os';
import path from 'node:path';
import {promisify} from 'node:util';

import {npmTool, projectFiles} from './lib/files.mjs';
import {prepareShim} from './lib/package.mjs';
import {ROOT, ScriptError, main} from './lib/shell.mjs';
import {tidyArguments} from './lib/tidy.mjs';
import {clangTool} from './lib/toolchain.mjs';

/** @typedef {[program: string, ...args: string[]]} Command */

/**
 * @param {string[]} files
 * @returns {Command[]}
 */
function jsCommands(files) {
  if (files.length === 0) return [];
  prepareShim();
  /** @type {Command[]} */
  const commands = [
    [npmTool('eslint'), '--max-warnings=0', ...files],
    [npmTool('prettier'), '--check', '--log-level=warn', ...files],
  ];
  if (files.some((file) => file.startsWith('js/'))) {
    commands.push([npmTool('tsc'), '-p', 'tsconfig.json']);
  }
  if (files.some((file) => /^(scripts|bench|examples)\//.test(file))) {
    commands.push([npmTool('tsc'), '-p', 'tsconfig.tools.json']);
  }
  return commands;
}

/**
 * @param {string[]} files
 * @returns {Command[]}
 */
function cppCommands(files) {
  if (files.length === 0) return [];
  // Headers are checked through the sources that include them.
  const sources = files.filter((file) => /\.cc?$/.test(file));
  const tidy = sources.length > 0 ? tidyArguments() : [];
  return [
    [clangTool('clang-format'), '--dry-run', '--Werror', ...files],
    ...sources.map((file) => /** @type {Command} */ ([clangTool('clang-tidy'), ...tidy, file])),
  ];
}

await main(async () => {
  const {cpp, js} = projectFiles(process.argv.slice(2));
  const queue = [...jsCommands(js), ...cppCommands(cpp)];
  const failed = new Set();
  const drain = async () => {
    for (let command; (command = queue.shift());) {
      const [program, ...args] = command;
      await promisify(execFile)(program, args, {cwd: ROOT, maxBuffer: Infinity}).catch((error) => {
        console.error(`${error.stdout}${error.stderr}`.trim() || error.message);
        failed.add(path.basename(program));
      });
    }
  };
  await Promise.all(Array.from({length: os.availableParallelism()}, drain));
  if (failed.size > 0) {
    throw new ScriptError(
      `Failed: ${[...failed].join(', ')}. \`npm run format\` mends the layout.`,
    );
  }
  console.log(`${cpp.length + js.length} files checked`);
});
