// Turns the attributes of every windowed TF.js kernel into a kestrel_window.
import * as abi from '../generated/abi';
import {WINDOW_FIELDS as FIELDS} from '../generated/constants';
import {integer} from './arguments';
import {WINDOW} from './bridge';
import {bridge} from './context';

/** The address of a kestrel_window, which lasts until the next one is written. */
export type WindowPointer = number & {readonly isWindow: true};

type PerAxis = number | readonly number[];

export interface WindowAttrs {
  filterSize?: PerAxis;
  strides: PerAxis;
  dilations?: PerAxis;
  pad: string | number | readonly (readonly number[])[];
  dimRoundingMode?: string;
  dataFormat?: string;
}

function writeAxes(field: number, value: PerAxis, axes: number, name: string): void {
  const isList = typeof value === 'object' && value !== null;
  if (isList && value.length !== axes) {
    throw new Error(`${name} must be a number or a list of ${axes}, but got [${String(value)}].`);
  }
  for (let axis = 0; axis < axes; axis++) {
    bridge.scratch[WINDOW + field + axis] = integer(isList ? value[axis] : value, name);
  }
}

/** The pair of the channel axis has no effect, which a spec of tfjs-core relies on. */
function writePadPairs(pairs: readonly (readonly number[])[], axes: number, first: number): void {
  if (pairs.length !== axes + 2) {
    throw new Error(`pad must hold a pair for each of the ${axes + 2} axes.`);
  }
  for (let axis = 0; axis < pairs.length; axis++) {
    const before = integer(pairs[axis]?.[0], 'pad');
    const after = integer(pairs[axis]?.[1], 'pad');
    if (axis >= first && axis < first + axes) {
      bridge.scratch[WINDOW + FIELDS.padBefore + axis - first] = before;
      bridge.scratch[WINDOW + FIELDS.padAfter + axis - first] = after;
    } else if (axis === 0 && (before !== 0 || after !== 0)) {
      throw new Error('pad must be [0, 0] on the batch axis.');
    }
  }
}

function roundingOf(mode: string | undefined): number {
  if (mode == null || mode === 'floor') return abi.ROUNDING_FLOOR;
  if (mode === 'round') return abi.ROUNDING_NEAREST;
  if (mode === 'ceil') return abi.ROUNDING_CEIL;
  throw new Error(`dimRoundingMode must be floor, round or ceil, but got ${mode}.`);
}

export function isChannelsFirst(format: string | undefined): boolean {
  if (format == null || format === 'NHWC' || format === 'NDHWC') return false;
  if (format === 'NCHW' || format === 'NCDHW') return true;
  throw new Error(`dataFormat must be NHWC, NCHW, NDHWC or NCDHW, but got ${format}.`);
}

/** `axes` is the number of spatial axes. */
export function window(attrs: WindowAttrs, axes: 2 | 3 = 2): WindowPointer {
  const {pad} = attrs;
  const channelsFirst = isChannelsFirst(attrs.dataFormat);
  writeAxes(FIELDS.size, attrs.filterSize ?? 0, axes, 'filterSize');
  writeAxes(FIELDS.stride, attrs.strides, axes, 'strides');
  writeAxes(FIELDS.dilation, attrs.dilations ?? 1, axes, 'dilations');
  if (Array.isArray(pad)) {
    writePadPairs(pad, axes, channelsFirst ? 2 : 1);
  } else if (typeof pad === 'number' || pad === 'same' || pad === 'valid') {
    const amount = typeof pad === 'number' ? pad : 0;
    writeAxes(FIELDS.padBefore, amount, axes, 'pad');
    writeAxes(FIELDS.padAfter, amount, axes, 'pad');
  } else {
    throw new Error(`Unknown padding parameter: ${String(pad)}. Use same, valid or numbers.`);
  }
  const {scratch} = bridge;
  scratch[WINDOW + FIELDS.padding] = pad === 'same' ? abi.PADDING_SAME : abi.PADDING_EXPLICIT;
  scratch[WINDOW + FIELDS.rounding] = roundingOf(
    pad === 'valid' ? undefined : attrs.dimRoundingMode,
  );
  scratch[WINDOW + FIELDS.layout] = channelsFirst ? abi.CHANNELS_FIRST : abi.CHANNELS_LAST;
  return bridge.address(WINDOW) as WindowPointer;
}

/** The shapes of a forward op. Pooling has no filter. */
interface Forward {
  input: readonly number[];
  output: readonly number[];
  filter?: readonly number[];
}

/**
 * The window of a gradient op. The gradients of tfjs-core do not pass on the forward op's rounding,
 * so if none is given this takes the one that leads to the forward op's output.
 */
export function backwardWindow(
  attrs: WindowAttrs,
  forward: Forward,
  axes: 2 | 3 = 2,
): WindowPointer {
  const pointer = window(attrs, axes);
  if (attrs.dimRoundingMode != null || typeof attrs.pad === 'string') return pointer;
  // The op itself refuses a shape of another rank, and knows what to call it.
  if (Object.values(forward).some((shape?: number[]) => shape?.length !== axes + 2)) return pointer;
  const {input, output, filter} = forward;
  if (filter) writeAxes(FIELDS.size, Array.from(filter).slice(0, axes), axes, 'filterShape');
  abi.inferRounding(input, output, pointer);
  return pointer;
}
