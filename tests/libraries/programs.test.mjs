// Whole programs on the override: the examples, the demo's chat page, and a Next.js app.
import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import path from 'node:path';
import readline from 'node:readline';
import {test} from 'node:test';

import {overriddenProject} from '../../scripts/lib/libraries.mjs';
import {SMOLLM, ensureModel} from '../../scripts/lib/models.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {launchBrowser, open, visit} from '../package/support/browser.mjs';
import {emptyProject, execute, writeFiles} from '../package/support/project.mjs';
import {MODEL_FILE, assertSessionRan} from '../package/support/session.mjs';

const EXAMPLE = path.join(ROOT, 'scripts/transformers-example.mjs');

function start(t, args, options) {
  const child = spawn(process.execPath, args, {stdio: ['pipe', 'pipe', 2], ...options});
  t.after(() => child.kill());
  return child;
}

async function urlOf(server) {
  for await (const line of readline.createInterface(server.stdout)) {
    const [url] = /http:\/\/[\w.:]+/.exec(line) ?? [];
    if (url) return url;
  }
  throw new Error('The server ended.');
}

test('the search example finds a paragraph that shares no word with the question', async () => {
  const folder = emptyProject();
  writeFiles(folder, {
    'notes/birds.md':
      'Taxes are due in April.\n\nKestrels hover above fields\nand dive for mice.\n',
    'bread.txt': 'Knead the dough, then let it rise.',
  });
  const {stdout} = await execute(
    process.execPath,
    [EXAMPLE, 'search', '.', 'how does a falcon hunt?'],
    {cwd: folder},
  );
  assert.match(stdout, /^0\.\d\d {2}notes\/birds\.md:3\n.*dive for mice[^]*3 paragraphs/);
});

test('the chat example answers, and prints its speed', async (t) => {
  const chat = start(t, [EXAMPLE, 'chat']);
  chat.stdin.end('What is the capital of France? Answer in one word.\n');
  assert.match((await chat.stdout.toArray()).join(''), /Paris[^]*\(\d+ tokens, [\d.]+ a second/);
});

test("the demo's chat page shows its progress, streams, and stops", async (t) => {
  await ensureModel(SMOLLM, 'q4');
  const url = await urlOf(start(t, [path.join(ROOT, 'examples/demo/serve.mjs'), '--port', '0']));
  const browser = await launchBrowser();
  const {page, errors} = await open(t, browser, `${url}/chat.html`).finally(() =>
    t.after(() => browser.close()),
  );
  page.setDefaultTimeout(180_000);
  await page.locator('#download-text', {hasText: /of 18\d MB/}).waitFor({state: 'attached'});
  await page.fill('#question', 'Write a long story about a falcon.');
  await page.click('#send');
  await page.locator('.answer', {hasText: /(\S+ ){3}/}).waitFor();
  await page.click('#stop');
  assert.ok(parseInt(await page.textContent('#log .note')) < 100);
  assert.ok(await page.isEnabled('#send'));
  assert.deepEqual([errors, await page.textContent('#error')], [[], '']);
});

test('Next.js runs a session on its server and on its page', async (t) => {
  const project = overriddenProject(emptyProject(), {
    next: '16.5.3',
    react: '19',
    'react-dom': '19',
  });
  writeFiles(project, {
    ...MODEL_FILE,
    'app/layout.js': 'export default ({children}) => <html><body>{children}</body></html>;',
    'app/page.js': `'use client';
      import {useEffect} from 'react';
      import {runSession} from '../session.mjs';
      export default function Page() {
        useEffect(() => void runSession().then(console.log), []);
        return null;
      }`,
    'app/api/route.js': `
      import {runSession} from '../../session.mjs';
      export const GET = async () => new Response(await runSession());`,
  });
  const options = {cwd: project, env: {...process.env, NEXT_TELEMETRY_DISABLED: '1'}};
  const next = 'node_modules/next/dist/bin/next';
  await execute(process.execPath, [next, 'build'], {...options, timeout: 600_000});
  const url = await urlOf(
    start(t, [next, 'start', '--port', '0', '--hostname', '127.0.0.1'], options),
  );
  assertSessionRan(await (await fetch(`${url}/api`)).json());
  const browser = await launchBrowser();
  const {result} = await visit(t, browser, url).finally(() => t.after(() => browser.close()));
  assertSessionRan(result, false);
});
