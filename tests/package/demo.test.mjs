import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {ROOT} from '../../scripts/lib/shell.mjs';
import {launchBrowser, open} from './support/browser.mjs';
import {OTHER, SAMPLE, assertPortrait} from './support/portrait.mjs';
import {execute} from './support/project.mjs';

const SERVE = path.join(ROOT, 'examples/demo/serve.mjs');

test('the demo', async (t) => {
  const server = spawn(process.execPath, [SERVE, '--port', '0'], {stdio: ['ignore', 'pipe', 2]});
  t.after(() => server.kill());
  const url = new URL(/http\S+/.exec(await once(server.stdout, 'data'))[0]);
  const browser = await launchBrowser([
    '--use-fake-device-for-media-stream',
    '--use-fake-ui-for-media-stream',
  ]);
  const modelsMayLoad = Promise.withResolvers();
  const {page, errors} = await open(t, browser, url.href, async (page) => {
    page.setDefaultTimeout(90_000);
    await page.route('**/selfie.bin', (route) =>
      modelsMayLoad.promise.then(() => route.continue()),
    );
  }).finally(() => t.after(() => browser.close()));

  const shows = (id, hasText) => page.locator(`#${id}`, {hasText}).waitFor();
  const picture = async () => {
    const dataUrl = await page.locator('#picture').evaluate((canvas) => canvas.toDataURL());
    return Buffer.from(dataUrl.split(',')[1], 'base64');
  };

  await t.test('shows how far the models have loaded', async () => {
    await shows('loading', /Loading the models: [5-9]\d%/);
    modelsMayLoad.resolve();
  });

  await t.test('finds the faces of the sample', async () => {
    await shows('faces', '3 faces');
    await assertPortrait(await picture(), SAMPLE);
  });

  await t.test('times both backends on as many threads, and neither on the page', async () => {
    await shows('ratio', /^[\d.]+×$/);
    const text = (id) => page.textContent(`#${id}`);
    assert.equal(await text('ours-setup'), `relaxed-simd, ${await text('old-setup')}`);
    for (const id of ['ours-time', 'old-time']) assert.ok(parseFloat(await text(id)) > 0);
    assert.deepEqual(await page.evaluate(() => [crossOriginIsolated, 'tf' in self]), [true, false]);
  });

  await t.test('finds the faces of a dropped photo', async () => {
    const dataTransfer = await page.evaluateHandle(
      (base64) => {
        const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
        const transfer = new DataTransfer();
        transfer.items.add(new File([bytes], 'photo.jpg'));
        return transfer;
      },
      fs.readFileSync(OTHER.file, 'base64'),
    );
    await page.dispatchEvent('#picture', 'drop', {dataTransfer});
    await shows('faces', '4 faces');
    await assertPortrait(await picture(), OTHER);
  });

  await t.test('names a file that is no picture, and keeps the photo', async () => {
    const file = {name: 'notes.jpg', mimeType: 'image/jpeg', buffer: Buffer.from('no picture')};
    await page.setInputFiles('#file', file);
    await shows('error', 'Cannot open notes.jpg');
    assert.equal(await page.textContent('#faces'), '4 faces');
  });

  await t.test("finds no face in the test camera's pattern", async () => {
    await page.click('#camera');
    await shows('faces', '0 faces');
    assert.equal(await page.textContent('#error'), '');
  });

  await t.test('fits a phone', async () => {
    await page.setViewportSize({width: 320, height: 640});
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  });

  await t.test('says so when its port is taken', async () => {
    await assert.rejects(
      execute(process.execPath, [SERVE, '--port', url.port]),
      /EADDRINUSE.*--port/,
    );
  });

  assert.deepEqual(errors, []);
});
