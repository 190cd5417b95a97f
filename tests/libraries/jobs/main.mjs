// Runs the job that a JSON file describes, and writes the result beside it.
import fs from 'node:fs';
import Module, {createRequire} from 'node:module';

const [file] = process.argv.slice(2);
const {job, variant, ...options} = JSON.parse(fs.readFileSync(file, 'utf8'));

const converted = (tensors, Tensor) =>
  Object.fromEntries(
    Object.entries(tensors).map(([name, {type, data, dims}]) => [
      name,
      new Tensor(type, data, dims),
    ]),
  );

/** Ways in which onnxruntime rounds in other places, which show its own spread. */
const VARIANTS = {
  unoptimized: (create) => (model) => create(model, {graphOptimizationLevel: 'disabled'}),
  web: (_, Tensor) => async (model) => {
    const web = createRequire(import.meta.url)('onnxruntime-web');
    const session = await web.InferenceSession.create(model);
    const run = session.run.bind(session);
    session.run = async (feeds) => converted(await run(converted(feeds, web.Tensor)), Tensor);
    return session;
  },
};

const {load} = Module.prototype;
Module.prototype.load = function (name) {
  load.call(this, name);
  if (!variant || !/onnxruntime-node.dist.index\.js$/.test(name)) return;
  const {InferenceSession, Tensor} = this.exports;
  InferenceSession.create = VARIANTS[variant](InferenceSession.create, Tensor);
};

const jobs = await import('./others.mjs');
const result = await (jobs[job] ?? (await import('./transformers.mjs'))[job])(options);
fs.writeFileSync(`${file}.result`, JSON.stringify(result));
