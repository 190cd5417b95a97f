// Chromium, and local servers for it to visit.
import path from 'node:path';

import {ISOLATED, fileReply, startServer} from '../../../scripts/lib/server.mjs';

export {launchBrowser} from '../../../scripts/lib/chromium.mjs';
export {ISOLATED};

/**
 * Serves a folder until the test ends. `intercept(pathname)` may return a `status`, `type` or
 * `body` to send in place of the file's.
 */
export async function serve(t, directory, {headers = ISOLATED, intercept} = {}) {
  const requests = [];
  const {origin, close} = await startServer((pathname) => {
    requests.push(pathname);
    return {...fileReply(path.join(directory, pathname)), headers, ...intercept?.(pathname)};
  });
  t.after(close);
  return {origin, requests};
}

/** Opens a page that closes with the test, and collects what it and its workers log. */
export async function open(t, browser, url, prepare) {
  const page = await browser.newPage();
  t.after(() => page.close());
  const output = {logs: [], warnings: [], errors: []};
  page.on('console', (message) => {
    if (message.type() === 'log') output.logs.push(message.text());
    if (message.type() === 'warning') output.warnings.push(message.text());
  });
  page.on('pageerror', (error) => output.errors.push(error.message));
  await prepare?.(page);
  await page.goto(url);
  return {page, ...output};
}

/** Waits until `isDone()`, and fails on a page's first uncaught error. */
export async function until({errors, logs, warnings}, isDone) {
  const deadline = Date.now() + 90_000;
  while (errors.length === 0 && !isDone()) {
    if (Date.now() > deadline) throw new Error(`Timed out after:\n${[...logs, ...warnings]}`);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  if (errors.length > 0) throw new Error(errors.join('\n'));
}

/** Opens a page and waits for the JSON object that it logs. */
export async function visit(t, browser, url, prepare) {
  const visited = await open(t, browser, url, prepare);
  const report = () => visited.logs.find((line) => line.startsWith('{'));
  await until(visited, report);
  return {...visited, result: JSON.parse(report())};
}
