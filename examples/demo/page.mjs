// The demo's controls and its loop. Each backend has a worker, so the page never waits for one.
import {typicalTimes} from '../portrait/pipeline.mjs';
import {createEngine} from './engine.mjs';
import {openCamera, openPhoto, openSample} from './sources.mjs';
import {counted, element, say, showPortrait, showProgress, showTimes} from './view.mjs';

/** @typedef {import('./sources.mjs').Source} Source */

const FRAMES_IN_MEDIAN = 15;
/** The camera stutters while the old backend takes turns, so their race ends after these. */
const CAMERA_TURNS = 20;
const SOURCE_BUTTONS = ['sample', 'photo', 'camera'];

/** @type {Source | undefined} */
let source;
let latestChoice = 0;
let isPaused = false;
let hasStopped = false;

/**
 * Switches to another source, and keeps the present one if that cannot be opened.
 * @param {string} button
 * @param {string} name
 * @param {() => Promise<Source>} open
 */
async function choose(button, name, open) {
  if (hasStopped) return;
  const choice = ++latestChoice;
  try {
    const opened = await open();
    if (choice !== latestChoice) return opened.close();
    setSource(opened, button);
  } catch (error) {
    if (choice !== latestChoice) return;
    say('error', `Cannot open ${name}. ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * @param {Source} [opened]
 * @param {string} [button]
 */
function setSource(opened, button) {
  source?.close();
  source = opened;
  say('error', '');
  for (const id of SOURCE_BUTTONS) element(id).ariaPressed = String(id === button);
  element('credit').hidden = button !== 'sample';
  setPaused(false);
}

function onCameraLost() {
  setSource();
  say('error', 'The camera has stopped. Press Camera to try again, or choose a photo.');
}

/** @param {Error} error */
function stop(error) {
  hasStopped = true;
  latestChoice++;
  setSource();
  for (const id of [...SOURCE_BUTTONS, 'pause']) element(id).toggleAttribute('disabled', true);
  element('loading').hidden = true;
  say('error', `The demo stopped. Reload the page to try again. The cause: ${error.message}`);
}

const chooseSample = () => choose('sample', 'the sample', openSample);

/** @param {File | undefined} file */
const chooseFile = (file) => file && choose('photo', file.name, () => openPhoto(file));

/** @param {File | undefined} file */
function onDrop(file) {
  if (file) chooseFile(file);
  else if (!hasStopped)
    say('error', 'Cannot open a link or text. Save the photo, and drop its file.');
}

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
  element('camera').onclick = () => choose('camera', 'the camera', () => openCamera(onCameraLost));
  element('pause').onclick = () => setPaused(!isPaused);
  for (const type of /** @type {const} */ (['dragover', 'dragleave', 'drop'])) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle('dropping', type === 'dragover');
      if (type === 'drop') onDrop(event.dataTransfer?.files[0]);
    });
  }
}

/** @type {ReturnType<typeof createEngine> | undefined} */
let old;
let withoutOld = 'The old backend is still loading.';

function giveUpOld() {
  old = undefined;
  withoutOld = 'The old backend could not run. Reload the page to try again.';
  say('old-setup', 'could not run here');
}

/** @param {number} threads */
async function startOld(threads) {
  const engine = createEngine();
  say('old-setup', counted((await engine('startOld', threads)).threads, 'thread'));
  await engine('loadModels');
  old = engine;
}

/**
 * The times of one source. Those of another do not compare, as each face adds work.
 * @param {Source} [source]
 */
const newRace = (source) => ({
  source,
  turns: 0,
  ours: /** @type {number[][]} */ ([]),
  old: /** @type {number[][]} */ ([]),
});

async function run() {
  const ours = createEngine(showProgress);
  const {threads, binary} = await ours('startKestrel');
  say('ours-setup', `${binary}, ${counted(threads, 'thread')}`);
  await ours('loadModels');
  startOld(threads).catch(giveUpOld);

  let race = newRace();
  let shown;
  for (;;) {
    // A hidden tab stops here. A photo waits twice, so that painting the last figures is not timed.
    await new Promise(requestAnimationFrame);
    if (!source?.isLive) await new Promise(requestAnimationFrame);
    if (isPaused || !source) {
      element('loading').hidden = true;
      continue;
    }
    if (race.source !== source) race = newRace(source);
    const {isLive} = source;
    const frame = source.frame();
    const portrait = await ours('run', frame.pixels);
    if (frame !== shown) await showPortrait(frame, portrait);
    shown = frame;
    if (isLive && race.turns >= CAMERA_TURNS) {
      say(
        'method',
        'Timed as the camera started, so that it runs smoothly now. Press Camera to time it again.',
      );
      continue;
    }
    // They take turns, so that neither slows the other down.
    const rival = await old?.('run', frame.pixels).catch(giveUpOld);
    if (rival) race.turns++;
    race.ours = [...race.ours, portrait.times].slice(-FRAMES_IN_MEDIAN);
    race.old = rival ? [...race.old, rival.times].slice(-FRAMES_IN_MEDIAN) : [];
    showTimes(typicalTimes(race.ours), rival ? typicalTimes(race.old) : []);
    const how = rival ? 'The backends take turns.' : withoutOld;
    say('method', `Medians of the last ${counted(race.ours.length, 'frame')}. ${how}`);
  }
}

connectControls();
chooseSample();
run().catch(stop);
