// Builds the package, then runs a program of the project under the newest Node at hand.
//
//   node scripts/launch.mjs PROGRAM [ARGUMENT...]
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import path from 'node:path';

import {buildPackage} from './lib/package.mjs';
import {ROOT, main} from './lib/shell.mjs';
import {toolchain} from './lib/toolchain.mjs';

await main(async () => {
  await buildPackage();
  const [program, ...args] = process.argv.slice(2);
  // npm moves to the project's root, but the user's paths start from where they typed.
  const child = spawn(toolchain().node, [path.join(ROOT, program), ...args], {
    cwd: process.env.INIT_CWD,
    stdio: 'inherit',
  });
  process.on('SIGTERM', () => child.kill());
  const [status] = await once(child, 'exit');
  process.exitCode = status ?? 1;
});
