// Starts the browser of the tests and the benchmark.
import {chromium} from 'playwright-core';

import {ScriptError, which} from './shell.mjs';

/** @param {string[]} moreArgs */
export function launchBrowser(moreArgs = []) {
  const executablePath = process.env.CHROMIUM ?? which('chromium') ?? which('google-chrome');
  if (!executablePath) throw new ScriptError('Put chromium on PATH, or name one in CHROMIUM.');
  return chromium.launch({
    executablePath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      ...moreArgs,
    ],
  });
}
