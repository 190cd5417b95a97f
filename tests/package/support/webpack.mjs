import assert from 'node:assert/strict';
import path from 'node:path';
import {promisify} from 'node:util';

import webpack from 'webpack';

import {writeFiles} from './project.mjs';

export async function runWebpack(context, entry, folder, options) {
  const stats = await promisify(webpack)({
    context,
    entry,
    mode: 'production',
    output: {path: path.join(context, folder)},
    // Neither changes what is resolved or emitted, and minifying TF.js takes half a minute.
    optimization: {minimize: false},
    performance: false,
    ...options,
  });
  const {errors, warnings} = stats.toJson('errors-warnings');
  assert.deepEqual([...errors, ...warnings], []);
  writeFiles(context, {[`${folder}/index.html`]: '<script src="main.js"></script>'});
}
