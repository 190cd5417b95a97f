// Builds the fuzzer with the sanitizers and runs it. Every argument is the fuzzer's.
import {runProgram} from './lib/cmake.mjs';
import {main} from './lib/shell.mjs';

await main(() => runProgram('sanitize', 'kestrel_fuzz', process.argv.slice(2)));
