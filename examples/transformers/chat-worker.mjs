// The demo's conversation. In a worker, not even the tokenizer holds up the page.
import {env} from '@huggingface/transformers';

import {startConversation} from './talk.mjs';

// The server's copy of the model if it has one, and otherwise the hub's.
Object.assign(env, {allowLocalModels: true, localModelPath: '/hub/'});

const fail = (error) => postMessage({error: error.message});

startConversation(({status, loaded, total}) => {
  if (status === 'progress_total') postMessage({loaded, total});
}).then(({answer, stop}) => {
  onmessage = ({data: {question}}) => {
    if (question === undefined) return stop();
    answer(question, (text) => postMessage({text})).then((speed) => postMessage({speed}), fail);
  };
  postMessage({isReady: true});
}, fail);
