// Runs a program of examples/transformers in a project that has the override.
//
//   node scripts/launch.mjs scripts/transformers-example.mjs search|chat [ARGUMENT...]
import path from 'node:path';
import {pathToFileURL} from 'node:url';

import {transformersProject} from './lib/libraries.mjs';
import {MODELS, SMOLLM, ensureGraph, isPublished} from './lib/models.mjs';
import {main} from './lib/shell.mjs';

await main(async () => {
  const [name] = process.argv.splice(2, 1);
  const project = transformersProject();
  // A mirror of the hub may have only the safetensors.
  if (name === 'chat' && !(await isPublished(SMOLLM, 'onnx/model_q4.onnx'))) {
    await ensureGraph(SMOLLM, 'model', 'q4');
  }
  process.env.MODELS ??= MODELS;
  await import(pathToFileURL(path.join(project, `${name}.mjs`)).href);
});
