import type {Op} from '../node';
import {controlOps} from './control';
import {elementwiseOps} from './elementwise';
import {resizeOps} from './resize';
import {indexingOps} from './indexing';
import {layoutOps} from './layout';
import {lossOps} from './losses';
import {productOps} from './products';
import {quantizationOps} from './quantization';
import {randomOps} from './random';
import {recurrentOps} from './recurrent';
import {reductionOps} from './reductions';
import {regionOps} from './regions';
import {signalOps} from './signals';
import {windowOps} from './windows';

export const OPS: ReadonlyMap<string, Op> = new Map(
  [
    controlOps,
    elementwiseOps,
    resizeOps,
    indexingOps,
    layoutOps,
    lossOps,
    productOps,
    quantizationOps,
    randomOps,
    recurrentOps,
    reductionOps,
    regionOps,
    signalOps,
    windowOps,
  ].flatMap((table) => Object.entries(table)),
);
