// Jobs for the other libraries, in Node. Each imports its library when it is called.
import fs from 'node:fs';
import {createRequire} from 'node:module';
import path from 'node:path';

const require = createRequire(import.meta.url);

/** A module as `library` imports it. */
const seenFrom = (library, name) => createRequire(require.resolve(library))(name);

export async function embedWithVersion2({models, model, dtype, texts}) {
  const {env, pipeline} = await import('@xenova/transformers');
  Object.assign(env, {allowRemoteModels: false, localModelPath: models});
  const extract = await pipeline('feature-extraction', model, {quantized: dtype === 'q8'});
  const values = [];
  for (const some of texts) {
    values.push(...(await extract(some, {pooling: 'mean', normalize: true})).data);
  }
  await extract.dispose();
  return {values};
}

export async function speakWithKokoro({models, model, dtype, text}) {
  const {KokoroTTS} = require('kokoro-js');
  const {env} = seenFrom('kokoro-js', '@huggingface/transformers');
  Object.assign(env, {allowRemoteModels: false, localModelPath: models});
  const speaker = await KokoroTTS.from_pretrained(model, {dtype});
  const {audio, sampling_rate: rate} = await speaker.generate(text);
  await speaker.model.dispose();
  return {values: [...audio], rate};
}

/** Piper has no library for JavaScript of its own: programs call onnxruntime. */
export async function speakWithPiper({models, model, voice, text}) {
  const {InferenceSession, Tensor} = seenFrom('@huggingface/transformers', 'onnxruntime-node');
  const {phonemize} = seenFrom('kokoro-js', 'phonemizer');
  const file = path.join(models, model, voice);
  const {audio, phoneme_id_map: idsOf} = JSON.parse(fs.readFileSync(`${file}.json`, 'utf8'));
  const phonemes = `^${(await phonemize(text)).join(' ')}.`;
  const ids = [...[...phonemes].flatMap((one) => [...idsOf[one], ...idsOf._]), ...idsOf.$];
  const session = await InferenceSession.create(file);
  const {output} = await session.run({
    input: new Tensor('int64', ids, [1, ids.length]),
    input_lengths: new Tensor('int64', [ids.length]),
    // With no noise, a voice always gives the same samples.
    scales: new Tensor('float32', [0, 1, 0]),
  });
  await session.release();
  return {values: [...output.data], rate: audio.sample_rate};
}

export async function findSpeech({speech}) {
  const {NonRealTimeVAD} = require('@ricky0123/vad-web');
  const detector = await NonRealTimeVAD.new({
    modelURL: require.resolve('@ricky0123/vad-web/dist/silero_vad_legacy.onnx'),
    modelFetcher: async (file) => new Uint8Array(fs.readFileSync(file)).buffer,
  });
  const silence = Array(48000).fill(0);
  const audio = Float32Array.from([silence, speech, silence, speech, silence].flat());
  const spans = [];
  for await (const {start, end} of detector.run(audio, 16000)) spans.push(`${start} to ${end} ms`);
  return {text: spans.join('\n')};
}

export async function readPicture({picture}) {
  const {default: Ocr} = await import('@gutenye/ocr-node');
  const lines = await (await Ocr.create()).detect(picture);
  return {
    text: lines.map(({text, box}) => `${text} at ${box.flat().map(Math.round)}`).join('\n'),
    values: lines.map(({mean}) => mean),
  };
}
