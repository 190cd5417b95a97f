// Builds a program of examples/c and runs it. See docs/c-abi.md.
//
//   node scripts/c-example.mjs [MODEL | edges]
import path from 'node:path';

import {buildTargets} from './lib/cmake.mjs';
import {ROOT, main, run} from './lib/shell.mjs';
import {ensurePackages, toolchain} from './lib/toolchain.mjs';

const SAMPLE = 'node_modules/@mediapipe/face_detection/face_detection_short_range.tflite';

await main(() => {
  const args = process.argv.slice(2);
  if (args.length === 0) {
    ensurePackages();
    args.push(path.join(ROOT, SAMPLE));
  }
  const target = args[0] === 'edges' ? 'edges' : 'run_model';
  const program = path.join(buildTargets('simd', [target]), 'examples', 'c', `${target}.js`);
  // npm moves to the project's root, but the user's paths start from where they typed.
  run(toolchain().node, [program, ...args], {cwd: process.env.INIT_CWD});
});
