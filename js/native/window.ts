// Turns the attributes of every windowed TF.js kernel into a kestrel_window.
import * as abi from '../generated/abi';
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

// The words of kestrel_window.
const SIZE = WINDOW;
const STRIDE = WINDOW + 3;
const DILATION = WINDOW + 6;
const PAD_BEFORE = WINDOW + 9;
const PAD_AFTER = WINDOW + 12;
const PADDING = WINDOW + 15;
const ROUNDING = WINDOW + 16;
const LAYOUT = WINDOW + 17;

function writeAxes(field: number, value: PerAxis, axes: number, name: string): void {
  const isList = typeof value === 'object' && value !== null;
  if (isList && value.length !== axes) {
    throw new Error(`${name} must be a number or a list of ${axes}, but got [${String(value)}].`);
  }
  for (let axis = 0; axis < axes; axis++) {
    bridge.scratch[field + axis] = integer(isList ? value[axis] : value, name);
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
      bridge.scratch[PAD_BEFORE + axis - first] = before;
      bridge.scratch[PAD_AFTER + axis - first] = after;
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
  writeAxes(SIZE, attrs.filterSize ?? 0, axes, 'filterSize');
  writeAxes(STRIDE, attrs.strides, axes, 'strides');
  writeAxes(DILATION, attrs.dilations ?? 1, axes, 'dilations');
  if (Array.isArray(pad)) {
    writePadPairs(pad, axes, channelsFirst ? 2 : 1);
  } else if (typeof pad === 'number' || pad === 'same' || pad === 'valid') {
    const amount = typeof pad === 'number' ? pad : 0;
    writeAxes(PAD_BEFORE, amount, axes, 'pad');
    writeAxes(PAD_AFTER, amount, axes, 'pad');
  } else {
    throw new Error(`Unknown padding parameter: ${String(pad)}. Use same, valid or numbers.`);
  }
  const {scratch} = bridge;
  scratch[PADDING] = pad === 'same' ? abi.PADDING_SAME : abi.PADDING_EXPLICIT;
  scratch[ROUNDING] = roundingOf(pad === 'valid' ? undefined : attrs.dimRoundingMode);
  scratch[LAYOUT] = channelsFirst ? abi.CHANNELS_FIRST : abi.CHANNELS_LAST;
  return bridge.address(WINDOW) as WindowPointer;
}

/**
 * Runs the gradient op `op`. The gradients of tfjs-core do not pass on the forward op's rounding,
 * so if none is given this takes the one under which dy has the right shape.
 */
export function backward<Attrs extends WindowAttrs, Result>(
  attrs: Attrs,
  op: (attrs: Attrs) => Result,
): Result {
  if (attrs.dimRoundingMode != null || typeof attrs.pad === 'string') return op(attrs);
  for (const dimRoundingMode of ['floor', 'round', 'ceil']) {
    try {
      return op({...attrs, dimRoundingMode});
    } catch (error) {
      if (!String(error).includes('but the forward op')) throw error;
    }
  }
  return op(attrs);
}
