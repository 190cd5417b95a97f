// ONNX's own test vectors, from Debian's package libonnx-testdata.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {test} from 'node:test';

import {ONNX_TYPES, onnx} from '../../scripts/lib/onnx-file.mjs';
import {assertAlike, loadOnnxModel, runHere} from '../js/formats/support.mjs';
import {opsOf} from '../js/formats/tables.mjs';

const FOLDER = process.env.ONNX_VECTORS ?? '/usr/share/libonnx-testdata/data/node';

/** docs/formats.md says why. onnx-ops.test.mjs holds the right values, which onnxruntime gives too. */
const CONTRADICTING = [
  'test_maxunpool_export_with_output_shape',
  'test_resize_downsample_scales_cubic_align_corners',
  'test_resize_downsample_scales_linear_align_corners',
];
const RANDOM = /bernoulli|training_dropout(_default)?(_mask)?$/;

const typeOf = (code) =>
  Object.keys(ONNX_TYPES).find(
    (type) => ONNX_TYPES[type][0] === code && !/string|float16/.test(type),
  );

function readTensor(file) {
  const {dims, dataType, rawData, floatData, int32Data, int64Data} = onnx.TensorProto.decode(
    fs.readFileSync(file),
  );
  const [type, listed] = [typeOf(dataType), [...floatData, ...int32Data, ...int64Data]];
  const values =
    listed.length > 0 ? listed : new ONNX_TYPES[type][1](new Uint8Array(rawData).buffer);
  const dtype = type === 'bool' ? type : type.includes('int') ? 'int32' : 'float32';
  // The vectors do not tell -0 from 0.
  return {
    shape: dims.map(Number),
    type,
    dtype,
    values: Array.from(values, (value) => Number(value) + 0),
  };
}

const tried = new Set();

async function verdictOf(name) {
  const bytes = fs.readFileSync(`${FOLDER}/${name}/model.onnx`);
  const {input, output, node} = onnx.ModelProto.decode(bytes).graph;
  if (
    RANDOM.test(name) ||
    ![...input, ...output].every(({type}) => typeOf(type.tensorType?.elemType))
  )
    return 'not comparable';
  const read = (kind, infos) =>
    infos.map((_, i) => readTensor(`${FOLDER}/${name}/test_data_set_0/${kind}_${i}.pb`));
  try {
    assertAlike(
      await runHere(loadOnnxModel, bytes, read('input', input)),
      read('output', output),
      1e-4,
    );
    for (const {opType} of node) tried.add(opType);
    return 'passed';
  } catch (error) {
    return /^Cannot load .* not supported/.test(error.message)
      ? 'refused'
      : `wrong: ${error.message}`;
  }
}

test('each vector passes, or is refused at loading', async (t) => {
  const [counts, wrong] = [{passed: 0, refused: 0, 'not comparable': 0}, {}];
  for (const name of fs.readdirSync(FOLDER).sort()) {
    const verdict = await verdictOf(name);
    if (verdict in counts) counts[verdict]++;
    else wrong[name] = verdict;
  }
  t.diagnostic(JSON.stringify(counts));
  assert.deepEqual(Object.keys(wrong), CONTRADICTING, JSON.stringify(wrong, null, 1));
  assert.ok(counts.passed >= 848);
});

test('every op is in a vector that passed, or is named by a test', () => {
  const folder = new URL('../js/formats/', import.meta.url);
  const sources = fs
    .readdirSync(folder)
    .filter((file) => /^onnx-.*test/.test(file))
    .map((file) => fs.readFileSync(new URL(file, folder), 'utf8'))
    .join();
  const isNamed = (op) => new RegExp(`'${op}'|\\b${op}: `).test(sources);
  assert.deepEqual(
    opsOf('onnx').filter((op) => !tried.has(op) && !isNamed(op)),
    [],
  );
});
