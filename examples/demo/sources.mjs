// Where the frames come from: a photo or the camera.
import {workingSize} from '../portrait/pipeline.mjs';

const MAX_SHOWN_SIZE = 1600;

/**
 * A picture to show, and its pixels for the models.
 * @typedef {{image: OffscreenCanvas, pixels: ImageData}} Frame
 */

/** @typedef {{frame(): Frame, close(): void, isLive?: boolean}} Source */

/** @type {Record<string, string | undefined>} */
const CAMERA_ADVICE = {
  NotAllowedError: "Allow this page to use it, with the icon in the browser's address bar.",
  NotFoundError: 'None was found. Connect one, or choose a photo.',
  NotReadableError: 'Close the other programs that use it, and try again.',
};

/**
 * @param {CanvasImageSource} image
 * @param {{width: number, height: number}} size
 */
function drawAt(image, {width, height}) {
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(width, height).getContext('2d', {willReadFrequently: true})
  );
  context.imageSmoothingQuality = 'medium';
  context.drawImage(image, 0, 0, width, height);
  return context;
}

/**
 * @param {CanvasImageSource} source
 * @param {number} width
 * @param {number} height
 * @returns {Frame}
 */
function capture(source, width, height) {
  const scale = Math.min(1, MAX_SHOWN_SIZE / Math.max(width, height));
  const shown = {width: Math.ceil(width * scale), height: Math.ceil(height * scale)};
  const image = drawAt(source, shown).canvas;
  const size = workingSize(width, height);
  return {image, pixels: drawAt(image, size).getImageData(0, 0, size.width, size.height)};
}

/**
 * @param {Blob} file
 * @returns {Promise<Source>}
 */
export async function openPhoto(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error('This browser cannot read it. Save it as a JPEG or PNG, and try again.');
  });
  const frame = capture(bitmap, bitmap.width, bitmap.height);
  return {frame: () => frame, close: () => bitmap.close()};
}

export async function openSample() {
  try {
    return await openPhoto(await (await fetch('sample.jpg')).blob());
  } catch (cause) {
    throw new Error('It did not load. Press Sample to try again, or choose a photo.', {cause});
  }
}

/**
 * @param {() => void} onLost The camera was unplugged, or its permission revoked.
 * @returns {Promise<Source>}
 */
export async function openCamera(onLost) {
  if (!navigator.mediaDevices) throw new Error('Open this page over HTTPS or from localhost.');
  const stream = await navigator.mediaDevices
    .getUserMedia({video: {facingMode: 'user'}})
    .catch(({name}) => {
      throw new Error(CAMERA_ADVICE[name] ?? 'Try again, or choose a photo.');
    });
  const [track] = stream.getVideoTracks();
  track.onended = onLost;
  const video = Object.assign(document.createElement('video'), {muted: true, playsInline: true});
  video.srcObject = stream;
  await video.play().catch(() => {
    track.stop();
    throw new Error('It gives no picture. Try again, or choose a photo.');
  });
  return {
    frame: () => capture(video, video.videoWidth, video.videoHeight),
    close: () => track.stop(),
    isLive: true,
  };
}
