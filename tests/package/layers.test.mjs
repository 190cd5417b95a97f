import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));
const LAYERS = [
  'runtime/',
  'kernels/',
  'graph/record/',
  'graph/plan/',
  'graph/run/',
  'kestrel.h',
  'ops/',
  'models/',
];
/** The ABI's codes number the rows of this table. */
const CODES = 'kernels/elementwise/table.h has #include "kestrel.h"';

const layerOf = (file) => LAYERS.findIndex((layer) => file.startsWith(layer));

test('no layer includes a header of one above it', () => {
  let includes = 0;
  for (const file of fs.readdirSync(SOURCE, {recursive: true})) {
    if (!/\.(c|cc|h)$/.test(file) || file.startsWith('standalone/')) continue;
    assert.ok(layerOf(file) >= 0, `${file} is in no layer`);
    const text = fs.readFileSync(path.join(SOURCE, file), 'utf8');
    for (const [line, header] of text.matchAll(/^#include "(.+)"/gm)) {
      const found = `${file} has ${line}`;
      assert.ok(layerOf(header) <= layerOf(file) || found === CODES, found);
      includes++;
    }
  }
  assert.ok(includes > 100);
});
