// The demo's controls and its loop. Each backend has a worker, so the page never waits for one.
import {typicalTimes} from '../portrait/pipeline.mjs';
import {createEngine} from './engine.mjs';
import {openCamera, openPhoto} from './sources.mjs';
import {counted, element, say, showPortrait, showProgress, showTimes} from './view.mjs';

/** @typedef {import('./sources.mjs').Source} Source */

const FRAMES_IN_MEDIAN = 15;

/** @type {Source | undefined} */
let source;
let latestChoice = 0;
let isPaused = false;

/**
 * Switches to another source, and keeps the present one if that cannot be opened.
 * @param {string} button
 * @param {string} name
 * @param {() => Promise<Source>} open
 */
async function choose(button, name, open) {
  const choice = ++latestChoice;
  try {
    const opened = await open();
    if (choice !== latestChoice) return opened.close();
    source?.close();
    source = opened;
  } catch (error) {
    return say('error', `Cannot open ${name}: ${/** @type {Error} */ (error).message}`);
  }
  say('error', '');
  for (const id of ['sample', 'photo', 'camera']) element(id).ariaPressed = String(id === button);
  element('credit').hidden = button !== 'sample';
  setPaused(false);
}

const chooseSample = () =>
  choose('sample', 'the sample', async () => openPhoto(await (await fetch('sample.jpg')).blob()));

/** @param {File | undefined} file */
const chooseFile = (file) => file && choose('photo', file.name, () => openPhoto(file));

/** @param {boolean} paused */
function setPaused(paused) {
  isPaused = paused;
  say('pause', paused ? 'Resume' : 'Pause');
}

function connectControls() {
  const picker = /** @type {HTMLInputElement} */ (element('file'));
  picker.onchange = () => {
    chooseFile(picker.files?.[0]);
    picker.value = '';
  };
  element('sample').onclick = chooseSample;
  element('photo').onclick = () => picker.click();
  element('camera').onclick = () => choose('camera', 'the camera', openCamera);
  element('pause').onclick = () => setPaused(!isPaused);
  for (const type of /** @type {const} */ (['dragover', 'dragleave', 'drop'])) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle('dropping', type === 'dragover');
      if (type === 'drop') chooseFile(event.dataTransfer?.files[0]);
    });
  }
}

async function run() {
  const ours = createEngine(showProgress);
  const {threads, binary} = await ours('startKestrel');
  say('ours-setup', `${binary}, ${counted(threads, 'thread')}`);
  await ours('loadModels');

  const old = createEngine();
  say('old-setup', counted((await old('startOld', threads)).threads, 'thread'));
  await old('loadModels');

  /** @type {{ours: number[], old: number[]}[]} */
  let recent = [];
  let shown;
  for (;;) {
    // Twice, so that painting the last figures is not timed. A hidden tab stops here.
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    if (isPaused || !source) continue;
    const frame = source.frame();
    const portrait = await ours('run', frame.pixels);
    if (frame !== shown) await showPortrait(frame, portrait);
    shown = frame;
    // They take turns, so that neither slows the other down.
    const times = {ours: portrait.times, old: (await old('run', frame.pixels)).times};
    recent = [...recent, times].slice(-FRAMES_IN_MEDIAN);
    showTimes(typicalTimes(recent.map((t) => t.ours)), typicalTimes(recent.map((t) => t.old)));
    say('method', `Median of the last ${counted(recent.length, 'frame')}, measured in turns.`);
  }
}

connectControls();
chooseSample();
run().catch((error) => {
  element('loading').hidden = true;
  say('error', `The demo stopped: ${error.message}`);
});
