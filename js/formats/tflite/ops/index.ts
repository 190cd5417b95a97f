import type {Op} from '../node';
import {controlOps} from './control';
import {elementwiseOps} from './elementwise';
import {indexingOps} from './indexing';
import {layerOps} from './layers';
import {layoutOps} from './layout';

export const OPS: ReadonlyMap<string, Op> = new Map(
  [controlOps, elementwiseOps, indexingOps, layerOps, layoutOps].flatMap((table) =>
    Object.entries(table),
  ),
);
