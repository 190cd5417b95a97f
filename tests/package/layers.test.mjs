import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));
const LAYERS = ['runtime', 'kernels', 'graph', 'kestrel.h', 'ops'];

test('no layer includes a header of one above it', () => {
  let includes = 0;
  for (const file of fs.readdirSync(SOURCE, {recursive: true})) {
    const layer = LAYERS.indexOf(file.split(path.sep)[0]);
    if (layer < 0 || !/\.(c|cc|h)$/.test(file)) continue;
    const text = fs.readFileSync(path.join(SOURCE, file), 'utf8');
    for (const [line, top] of text.matchAll(/^#include "([^/"]+).*/gm)) {
      assert.ok(LAYERS.indexOf(top) <= layer, `${file} has ${line}`);
      includes++;
    }
  }
  assert.ok(includes > 100);
});
