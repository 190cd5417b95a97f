// Published models, kept in the cache in the layout of the hub.
import fs from 'node:fs';
import path from 'node:path';
import {pipeline} from 'node:stream/promises';

import {CACHE, ScriptError, TO_STDERR, run} from './shell.mjs';

export const MODELS = path.join(CACHE, 'models');

export const MINILM = 'Xenova/all-MiniLM-L6-v2';
export const WHISPER = 'Xenova/whisper-tiny.en';
export const SMOLLM = 'HuggingFaceTB/SmolLM2-135M-Instruct';
export const RESNET = 'microsoft/resnet-50';
export const KOKORO = 'onnx-community/Kokoro-82M-v1.0-ONNX';
export const PIPER = 'rhasspy/piper-voices';
export const VOICE = 'en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx';

const TEXT = ['config.json', 'tokenizer.json', 'tokenizer_config.json'];

/**
 * What each needs beside its graphs, their names, and the task of Optimum that makes them.
 * @type {Record<string, {files: string[], graphs?: string[], task?: string}>}
 */
const LAYOUTS = {
  [MINILM]: {files: TEXT},
  [WHISPER]: {
    files: [...TEXT, 'generation_config.json', 'preprocessor_config.json'],
    graphs: ['encoder_model', 'decoder_model_merged'],
  },
  [SMOLLM]: {files: [...TEXT, 'generation_config.json'], task: 'text-generation-with-past'},
  [RESNET]: {files: ['config.json', 'preprocessor_config.json'], task: 'image-classification'},
  [KOKORO]: {files: TEXT},
  [PIPER]: {files: [VOICE, `${VOICE}.json`], graphs: []},
};

const PYTHON_PACKAGES = ['optimum-onnx==0.1.0', 'onnxruntime', 'onnx_ir', 'accelerate'];

/** @type {(model: string, file: string) => string} */
const urlOf = (model, file) => `https://huggingface.co/${model}/resolve/main/${file}`;

/** @type {(model: string, file: string) => Promise<boolean>} The cache stands for the hub. */
export const isPublished = async (model, file) =>
  fs.existsSync(path.join(MODELS, model, file)) ||
  (await fetch(urlOf(model, file), {method: 'HEAD'})).ok;

/**
 * Returns whether the hub has the file.
 * @param {string} model
 * @param {string} file
 */
async function download(model, file) {
  const to = path.join(MODELS, model, file);
  if (fs.existsSync(to)) return true;
  const url = urlOf(model, file);
  const response = await fetch(url);
  if (!response.ok) await response.body?.cancel();
  if (response.status === 404 || response.status === 403) return false;
  if (!response.ok) throw new ScriptError(`${url} answered with status ${response.status}.`);
  console.error(`Downloading ${model}/${file}`);
  fs.mkdirSync(path.dirname(to), {recursive: true});
  await pipeline(/** @type {any} */ (response.body), fs.createWriteStream(`${to}.${process.pid}`));
  fs.renameSync(`${to}.${process.pid}`, to);
  return true;
}

/** @param {string[]} args */
function convert(...args) {
  const home = path.join(CACHE, 'optimum-0.1.0');
  const python = path.join(home, 'bin/python');
  if (!fs.existsSync(path.join(home, 'installed'))) {
    console.error('Installing Optimum');
    run('python3', ['-m', 'venv', home], {stdio: TO_STDERR});
    run(python, ['-m', 'pip', 'install', '--quiet', ...PYTHON_PACKAGES], {stdio: TO_STDERR});
    fs.writeFileSync(path.join(home, 'installed'), '');
  }
  run(python, ['scripts/lib/convert-model.py', ...args], {stdio: TO_STDERR});
}

/**
 * Returns its path. A graph that the hub lacks is made as its publishers make it, which needs Python.
 * @param {string} model
 * @param {string} graph
 * @param {string} dtype
 * @returns {Promise<string>}
 */
export async function ensureGraph(model, graph, dtype) {
  const suffix = {fp32: '', q8: '_quantized'}[dtype] ?? `_${dtype}`;
  const file = `onnx/${graph}${suffix}.onnx`;
  const to = path.join(MODELS, model, file);
  if (await download(model, file)) return to;
  if (dtype === 'fp32') convert('export', model, String(LAYOUTS[model].task), to);
  else convert('quantize', await ensureGraph(model, graph, 'fp32'), dtype, to);
  return to;
}

/**
 * Gets what is missing of a model, in a dtype of Transformers.js.
 * @param {string} model
 */
export async function ensureModel(model, dtype = 'fp32') {
  const {files, graphs = ['model']} = LAYOUTS[model];
  for (const file of files) {
    if (!(await download(model, file))) throw new ScriptError(`The hub has no ${model}/${file}.`);
  }
  for (const graph of graphs) await ensureGraph(model, graph, dtype);
}
