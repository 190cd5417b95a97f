// Starts the browser of the tests and the benchmark.
import {chromium} from 'playwright-core';

import {ScriptError, which} from './shell.mjs';

export function browserPath() {
  const executablePath = process.env.CHROMIUM ?? which('chromium') ?? which('google-chrome');
  if (!executablePath) throw new ScriptError('Put chromium on PATH, or name one in CHROMIUM.');
  return executablePath;
}

/** @param {string[]} moreArgs */
export function launchBrowser(moreArgs = []) {
  return chromium.launch({
    executablePath: browserPath(),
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
