// Jobs for Transformers.js, in Node and on a page. Each returns a `text`, or `values`.
import * as transformers from '@huggingface/transformers';

const {env, pipeline, RawImage, Tensor} = transformers;

function load(task, {models, model, dtype}) {
  Object.assign(env, {allowRemoteModels: false, allowLocalModels: true, localModelPath: models});
  return pipeline(task, model, {dtype});
}

export async function embed(options) {
  const extract = await load('feature-extraction', options);
  const values = [];
  for (const texts of options.texts) {
    values.push(...(await extract(texts, {pooling: 'mean', normalize: true})).data);
  }
  await extract.dispose();
  return {values};
}

export async function transcribe(options) {
  const recognize = await load('automatic-speech-recognition', options);
  return recognize(Float32Array.from(options.speech));
}

export async function chat(options) {
  const generate = await load('text-generation', options);
  const answers = [];
  for (const content of options.prompts) {
    const settings = {max_new_tokens: 24, do_sample: false};
    const [{generated_text: messages}] = await generate([{role: 'user', content}], settings);
    answers.push(messages.at(-1).content);
  }
  return {text: answers.join('\n')};
}

export async function classify(options) {
  const label = await load('image-classification', options);
  // The published settings have this in a form that is older than the library.
  label.processor.image_processor.size = {shortest_edge: 224};
  const best = await label(await RawImage.read(options.photo), {top_k: 5});
  return {text: best.map(({label}) => label).join('\n'), values: best.map(({score}) => score)};
}

/** The graphs of one node that the library holds. */
export async function builtIn() {
  const {interpolate_4d: resize, matmul, rfft, slice, topk} = transformers;
  const ramp = (...dims) => {
    const length = dims.reduce((a, b) => a * b);
    return new Tensor(
      'float32',
      Float32Array.from({length}, (_, i) => Math.sin(i * i)),
      dims,
    );
  };
  const results = [
    await matmul(ramp(5, 70), ramp(70, 30)),
    await rfft(ramp(2, 16), new Tensor('int64', [1n], [])),
    await slice(ramp(4, 9, 6), [1, 2], [3, 9], [0, 1], [1, 2]),
    ...(await topk(ramp(2, 300), 7)),
  ];
  for (const mode of ['nearest', 'bilinear', 'bicubic']) {
    results.push(await resize(ramp(1, 2, 7, 9), {size: [12, 5], mode}));
  }
  return {
    text: results.map(({type, dims}) => `${type} ${dims}`).join('\n'),
    values: results.flatMap(({data}) => Array.from(data, Number)),
  };
}
