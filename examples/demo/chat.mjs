// The chat page. examples/transformers/chat-worker.mjs runs the model.
/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);

const worker = new Worker('chat/chat-worker.js', {type: 'module'});

/** @param {boolean} isAnswering */
function setAnswering(isAnswering) {
  byId('send').disabled = isAnswering;
  byId('stop').disabled = !isAnswering;
}

/** @param {string} className */
function addLine(className, textContent = '') {
  byId('log').append(Object.assign(document.createElement('p'), {className, textContent}));
}

/** @param {string} message */
function fail(message) {
  byId('error').textContent = message;
  byId('download').hidden = true;
  if (!byId('stop').disabled) setAnswering(false);
}

worker.onerror = (/** @type {ErrorEvent} */ event) =>
  fail(event.message || "The worker did not load. See the server's output.");

worker.onmessage = (/** @type {MessageEvent} */ {data}) => {
  const {loaded, total, isReady, text, speed, error} = data;
  const log = byId('log');
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  if (total) {
    Object.assign(byId('progress'), {max: total, value: loaded});
    const [done, all] = [loaded, total].map((bytes) => Math.round(bytes / 1e6));
    byId('download-text').textContent = `Loading the model: ${done} of ${all} MB`;
  }
  if (isReady) byId('download').hidden = true;
  if (text) log.lastElementChild.append(text);
  if (speed) addLine('note', speed);
  if (isReady || speed) setAnswering(false);
  if (error) fail(error);
  if (isAtEnd) log.scrollTop = log.scrollHeight;
};

byId('form').onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  const question = byId('question').value;
  byId('question').value = byId('error').textContent = '';
  addLine('question', question);
  addLine('answer');
  byId('log').scrollTop = byId('log').scrollHeight;
  setAnswering(true);
  worker.postMessage({question});
};

byId('stop').onclick = () => worker.postMessage({});
