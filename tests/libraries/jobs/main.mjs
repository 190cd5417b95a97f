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

function withStftInFloat64(model) {
  const schema = '../node_modules/onnxruntime-web/lib/onnxjs/ort-schema/protobuf/onnx.js';
  const {ModelProto} = createRequire(import.meta.url)(schema).onnx;
  const proto = ModelProto.decode(typeof model === 'string' ? fs.readFileSync(model) : model);
  const cast = (from, to, type) => ({
    opType: 'Cast',
    input: [from],
    output: [to],
    attribute: [{name: 'to', type: 2, i: type}],
  });
  proto.graph.node = proto.graph.node.flatMap((node) => {
    if (node.opType !== 'STFT') return node;
    const widened = [0, 2].map((i) => cast(node.input[i], (node.input[i] += ' wide'), 11));
    const [result] = node.output;
    return [...widened, node, cast((node.output[0] += ' wide'), result, 1)];
  });
  return ModelProto.encode(proto).finish();
}

/** Ways in which onnxruntime rounds in other places, which show its own spread. */
const VARIANTS = {
  wideStft: (create) => (model) => create(withStftInFloat64(model)),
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
