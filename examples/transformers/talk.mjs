// A conversation with SmolLM2 on 4-bit weights, for the terminal and for the demo's page.
import {InterruptableStoppingCriteria, TextStreamer, pipeline} from '@huggingface/transformers';

/** Older turns are forgotten, since each answer reads the whole conversation again. */
const MOST_MESSAGES = 7;

export async function startConversation(onProgress) {
  const generate = await pipeline('text-generation', 'HuggingFaceTB/SmolLM2-135M-Instruct', {
    dtype: 'q4',
    progress_callback: onProgress,
  });
  const stopper = new InterruptableStoppingCriteria();
  const messages = [];
  return {
    stop: () => stopper.interrupt(),

    /** Streams the answer, and returns a line about its speed. */
    async answer(content, onText) {
      const times = [performance.now()];
      const streamer = new TextStreamer(generate.tokenizer, {
        skip_prompt: true,
        callback_function: onText,
        token_callback_function: () => times.push(performance.now()),
      });
      stopper.reset();
      messages.push({role: 'user', content});
      const [{generated_text: all}] = await generate(messages.slice(-MOST_MESSAGES), {
        max_new_tokens: 256,
        do_sample: false,
        repetition_penalty: 1.1,
        stopping_criteria: stopper,
        streamer,
      });
      messages.push(all.at(-1));
      const [start, first, ...later] = times;
      const wait = `first token after ${Math.round(first - start)} ms`;
      if (later.length === 0) return wait;
      const speed = (1000 * later.length) / (later.at(-1) - first);
      return `${later.length + 1} tokens, ${speed.toFixed(1)} a second, ${wait}`;
    },
  };
}
