// Formats the named files or folders, or all of them.
import {npmTool, projectFiles} from './lib/files.mjs';
import {main, run} from './lib/shell.mjs';
import {clangTool, ensurePackages} from './lib/toolchain.mjs';

await main(() => {
  const {cpp, js} = projectFiles(process.argv.slice(2));
  if (cpp.length > 0) run(clangTool('clang-format'), ['-i', ...cpp]);
  if (js.length > 0) {
    ensurePackages();
    run(npmTool('prettier'), ['--write', '--log-level=warn', ...js]);
  }
});
