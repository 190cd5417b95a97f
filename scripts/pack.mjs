// Builds both packages, and writes their tarballs into build/.
//
//   node scripts/pack.mjs [--binary simd|relaxed-simd]
import path from 'node:path';
import {parseArgs} from 'node:util';

import {parseBinaries} from './lib/cmake.mjs';
import {ONNXRUNTIME} from './lib/onnxruntime.mjs';
import {buildPackage, pack} from './lib/package.mjs';
import {ROOT, main} from './lib/shell.mjs';

await main(async () => {
  const {binary} = parseArgs({options: {binary: {type: 'string'}}}).values;
  await buildPackage(parseBinaries(binary));
  for (const folder of ['.', ONNXRUNTIME]) console.log(pack(folder, path.join(ROOT, 'build')));
});
