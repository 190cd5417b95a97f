// Sets up what is missing and builds what is out of date. See docs/development.md.
//
//   node scripts/build.mjs [--binary simd|relaxed-simd|sanitize] [--target CMAKE_TARGET]
import {parseArgs} from 'node:util';

import {buildTargets, parseBinaries} from './lib/cmake.mjs';
import {buildPackage} from './lib/package.mjs';
import {main} from './lib/shell.mjs';

await main(async () => {
  const {binary, target} = parseArgs({
    options: {binary: {type: 'string'}, target: {type: 'string', multiple: true}},
  }).values;
  if (binary === 'sanitize') {
    buildTargets(binary, target ?? ['kestrel_tests']);
  } else if (target) {
    for (const variant of parseBinaries(binary)) buildTargets(variant, target);
  } else {
    console.error((await buildPackage(parseBinaries(binary))).join('\n'));
  }
});
