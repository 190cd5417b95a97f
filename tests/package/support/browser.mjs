// Chromium, and local servers for it to visit.
import {once} from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';

import {chromium} from 'playwright-core';

import {which} from '../../../scripts/lib/shell.mjs';

export const ISOLATED = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

const TYPES = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};

export function launchBrowser() {
  const executablePath = process.env.CHROMIUM ?? which('chromium') ?? which('google-chrome');
  if (!executablePath) throw new Error('Put chromium on PATH, or name a browser in CHROMIUM.');
  return chromium.launch({
    executablePath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
}

/**
 * Serves a folder until the test ends. `intercept(pathname)` may return a `status`, `type` or
 * `body` to send in place of the file's.
 */
export async function serve(t, directory, {headers = ISOLATED, intercept} = {}) {
  const requests = [];
  const server = http.createServer((request, response) => {
    const {pathname} = new URL(request.url, 'http://localhost');
    requests.push(pathname);
    const file = path.join(directory, pathname);
    const exists = fs.statSync(file, {throwIfNoEntry: false})?.isFile();
    const {
      status = exists ? 200 : 404,
      type = TYPES[path.extname(file)] ?? 'application/octet-stream',
      body = exists ? fs.readFileSync(file) : '',
    } = intercept?.(pathname) ?? {};
    response.writeHead(status, {...headers, 'Content-Type': type}).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return {origin: `http://127.0.0.1:${server.address().port}`, requests};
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
