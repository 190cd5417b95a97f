import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import sharp from 'sharp';

import {ROOT} from '../../scripts/lib/shell.mjs';
import {launchBrowser, open} from './support/browser.mjs';
import {OTHER, SAMPLE, assertPortrait} from './support/portrait.mjs';
import {execute} from './support/project.mjs';

const SERVE = path.join(ROOT, 'examples/demo/serve.mjs');

/** Keeps the camera's tracks in `tracks`, and refuses the camera while `isRefused`. */
function watchCamera() {
  const {mediaDevices} = navigator;
  const getUserMedia = mediaDevices.getUserMedia.bind(mediaDevices);
  self.tracks = [];
  mediaDevices.getUserMedia = async (constraints) => {
    if (self.isRefused) throw new DOMException('Permission denied', 'NotAllowedError');
    const stream = await getUserMedia(constraints);
    self.tracks.push(...stream.getTracks());
    return stream;
  };
}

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
    await page.addInitScript(watchCamera);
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
    await shows('loading', /Loading the models: [3-9]\d%/).finally(modelsMayLoad.resolve);
  });

  await t.test('finds the faces of the sample', async () => {
    await shows('faces', '3 faces');
    await assertPortrait(await picture(), SAMPLE);
    assert.match(await page.textContent('header'), /made for close-ups/);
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

  await t.test('says what to do about a dropped link, and keeps the photo', async () => {
    const dataTransfer = await page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.setData('text/uri-list', new URL('sample.jpg', location.href).href);
      return transfer;
    });
    await page.dispatchEvent('#picture', 'drop', {dataTransfer});
    await shows('error', /Cannot open a link.*drop its file/);
    assert.equal(await page.textContent('#faces'), '4 faces');
  });

  const choose = (name, buffer) =>
    page.setInputFiles('#file', {name, mimeType: 'image/jpeg', buffer});
  const chosen = () => page.locator('[aria-pressed=true]').allTextContents();
  const tracks = () => page.evaluate(() => self.tracks.map((track) => track.readyState));

  await t.test('says in view what to do about a file that is no picture', async () => {
    await page.setViewportSize({width: 1366, height: 657});
    await choose('notes.heic', Buffer.from('no picture'));
    await shows('error', /Cannot open notes\.heic.*Save it as a JPEG/);
    assert.equal(await page.textContent('#faces'), '4 faces');
    for (const id of ['error', 'camera', 'picture']) {
      const {y, height} = await page.locator(`#${id}`).boundingBox();
      assert.ok(y >= 0 && y + height <= 657, id);
    }
  });

  await t.test('says what to do about a refused camera, and keeps the photo', async () => {
    await page.evaluate(() => (self.isRefused = true));
    await page.click('#camera');
    await shows('error', /Cannot open the camera\. Allow this page/);
    assert.deepEqual(await chosen(), ['Your photo']);
    await page.evaluate(() => (self.isRefused = false));
  });

  await t.test("finds nobody in the test camera's pattern, and soon stops timing it", async () => {
    await page.click('#camera');
    await shows('faces', 'No people found');
    await shows('method', /Press Camera to time it again/);
    assert.deepEqual([await page.textContent('#error'), await tracks()], ['', ['live']]);
  });

  await t.test('releases the camera for a photo, which it turns upright', async () => {
    const onItsSide = sharp(OTHER.file).rotate(-90).withMetadata({orientation: 6});
    await choose('side.jpg', await onItsSide.toBuffer());
    await shows('faces', '4 faces');
    await assertPortrait(await picture(), OTHER);
    assert.deepEqual(await tracks(), ['ended']);
  });

  await t.test('says so when the camera is lost', async () => {
    await page.click('#camera');
    await shows('faces', 'No people found');
    await page.evaluate(() => self.tracks.at(-1).dispatchEvent(new Event('ended')));
    await shows('error', 'The camera has stopped');
    assert.deepEqual([await chosen(), await tracks()], [[], ['ended', 'ended']]);
  });

  await t.test('fits a phone, and fills its width with a tall photo', async () => {
    await page.setViewportSize({width: 320, height: 640});
    const tall = sharp(SAMPLE.file).extract({left: 400, top: 0, width: 560, height: 1300});
    await choose('tall.jpg', await tall.toBuffer());
    await shows('faces', '1 face');
    const {width, height} = await page.locator('#picture').boundingBox();
    assert.deepEqual([width, Math.round((560 * height) / width / 10)], [288, 130]);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
    await page.close();
  });

  await t.test(
    'times both backends on a camera that was chosen as the models loaded',
    async (t) => {
      const mayLoad = Promise.withResolvers();
      const {page} = await open(t, browser, url.href, (other) =>
        other.route('**/selfie.bin', (route) => mayLoad.promise.then(() => route.continue())),
      );
      await page.click('#camera');
      await page.locator('#camera[aria-pressed=true]').waitFor();
      mayLoad.resolve();
      await page.locator('#ratio', {hasText: /^[\d.]+×$/}).waitFor();
      assert.match(await page.textContent('#old-time'), /^[\d.]+ ms$/);
      assert.doesNotMatch(await page.textContent('#method'), /photo/);
    },
  );

  await t.test('says that the sample did not load, and loads it when asked again', async (t) => {
    const {page} = await open(t, browser, url.href, (other) =>
      other.route('**/sample.jpg', (route) => route.fulfill({status: 404}), {times: 1}),
    );
    await page.locator('#error', {hasText: /the sample\. It did not load/}).waitFor();
    await page.locator('#loading').waitFor({state: 'hidden'});
    assert.ok(await page.isHidden('#credit'));
    await page.click('#sample');
    await page.locator('#faces', {hasText: '3 faces'}).waitFor();
    assert.equal(await page.textContent('#error'), '');
  });

  const openWithout = (t, files) =>
    open(t, browser, url.href, (other) => other.route(files, (route) => route.abort()));

  await t.test('runs without the old backend', async (t) => {
    const {page} = await openWithout(t, '**/tfjs-backend-wasm/**');
    await page.locator('#old-setup', {hasText: 'could not run'}).waitFor();
    await page.locator('#ours-time', {hasText: /ms/}).waitFor();
    await page.locator('#method', {hasText: 'The old backend could not run'}).waitFor();
    assert.deepEqual(
      [await page.textContent('#faces'), await page.textContent('#error')],
      ['3 faces', ''],
    );
  });

  await t.test('keeps its message, and offers no source, if a model does not load', async (t) => {
    const {page} = await openWithout(t, '**/selfie.bin');
    await page.locator('#error', {hasText: 'Reload the page'}).waitFor();
    await page.setInputFiles('#file', SAMPLE.file);
    assert.ok(await page.isDisabled('#camera'));
    assert.match(await page.textContent('#error'), /The demo stopped/);
  });

  await t.test('says so when its port is taken', async () => {
    await assert.rejects(
      execute(process.execPath, [SERVE, '--port', url.port]),
      /EADDRINUSE.*--port/,
    );
  });

  assert.deepEqual(errors, []);
});
