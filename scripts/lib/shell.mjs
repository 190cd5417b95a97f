// Paths and process helpers that every script shares.
import {spawnSync} from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {fileURLToPath} from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url)).replace(/[\\/]$/, '');

/** Toolchains and sources live outside the checkout, so that every clone shares them. */
export const CACHE =
  process.env.KESTREL_CACHE ??
  path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache'), 'kestrel');

/**
 * Set-up and build steps report on stderr: `npm pack` prints its result on stdout.
 * @type {import('node:child_process').StdioOptions}
 */
export const TO_STDERR = ['ignore', 2, 2];

/** A failure that its message explains, with no need of a stack trace. */
export class ScriptError extends Error {}

/**
 * Runs a program in the project's root with its output shown, and throws if it fails.
 * @param {string} program
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 */
export function run(program, args, options) {
  const {status, signal, error} = spawnSync(program, args, {
    cwd: ROOT,
    stdio: 'inherit',
    ...options,
  });
  if (status !== 0) {
    const cause = error?.message ?? signal ?? `exit status ${status}`;
    throw new ScriptError(`${path.basename(program)} failed: ${cause}`);
  }
}

/**
 * Returns what a program prints, or undefined if it fails or does not exist.
 * @param {string} program
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 */
export function capture(program, args, env) {
  const {status, stdout} = spawnSync(program, args, {cwd: ROOT, env, encoding: 'utf8'});
  return status === 0 ? stdout.trim() : undefined;
}

/**
 * Finds a program on PATH.
 * @param {string} name
 */
export function which(name) {
  return (process.env.PATH ?? '')
    .split(path.delimiter)
    .map((directory) => path.join(directory, name))
    .find((file) => fs.existsSync(file));
}

/**
 * Lists the files under a folder of the project whose path from the root matches a pattern.
 * @param {string} directory
 * @param {RegExp} pattern
 */
export function filesUnder(directory, pattern) {
  if (!fs.existsSync(path.join(ROOT, directory))) return [];
  return fs
    .readdirSync(path.join(ROOT, directory), {recursive: true, encoding: 'utf8'})
    .map((file) => path.join(directory, file))
    .filter((file) => pattern.test(file))
    .sort();
}

/**
 * Runs a script's body, and turns a ScriptError or a bad option into one line and a failure.
 * @param {() => void | Promise<void>} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    const {code, message} = /** @type {NodeJS.ErrnoException} */ (error);
    if (!(error instanceof ScriptError) && !/^ERR_PARSE_ARGS/.test(String(code))) throw error;
    console.error(message);
    process.exitCode = 1;
  }
}
