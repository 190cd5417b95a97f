// Chats in the terminal. Ctrl-C stops an answer, and otherwise the program.
//
//   npm run example:chat
import readline from 'node:readline';

import {env} from '@huggingface/transformers';

import {showProgress} from './progress.mjs';
import {startConversation} from './talk.mjs';

env.cacheDir = process.env.MODELS ?? env.cacheDir;
const {answer, stop} = await startConversation(showProgress);

const terminal = readline.createInterface({input: process.stdin, output: process.stdout});
let [isAnswering, isOpen] = [false, true];
terminal.on('SIGINT', () => (isAnswering ? stop() : terminal.close()));
terminal.on('close', () => (isOpen = false));

terminal.prompt();
for await (const line of terminal) {
  if (line.trim()) {
    isAnswering = true;
    console.log(`\n(${await answer(line, (text) => process.stdout.write(text))})\n`);
    isAnswering = false;
  }
  if (isOpen) terminal.prompt();
}
