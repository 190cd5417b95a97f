import type {KernelConfig} from '@tensorflow/tfjs-core';

import type {Core} from '../core';
import {configOf, type Kernel} from '../kernel';
import {creationKernels} from './creation';
import {drawKernels} from './draw';
import {einsumKernels} from './einsum';
import {elementwiseKernels} from './elementwise';
import {imageKernels} from './images';
import {indexingKernels} from './indexing';
import {layoutKernels} from './layout';
import {productKernels} from './products';
import {raggedKernels} from './ragged';
import {reductionKernels} from './reductions';
import {signalKernels} from './signals';
import {slicingKernels} from './slicing';
import {sortingKernels} from './sorting';
import {sparseKernels} from './sparse';
import {stringKernels} from './strings';
import {windowKernels} from './windows';

export const KERNELS: readonly Kernel[] = [
  ...creationKernels,
  ...drawKernels,
  ...einsumKernels,
  ...elementwiseKernels,
  ...imageKernels,
  ...indexingKernels,
  ...layoutKernels,
  ...productKernels,
  ...raggedKernels,
  ...reductionKernels,
  ...signalKernels,
  ...slicingKernels,
  ...sortingKernels,
  ...sparseKernels,
  ...stringKernels,
  ...windowKernels,
];

export function kernelConfigs(tf: Core): KernelConfig[] {
  return KERNELS.map((kernel) => configOf(tf, kernel));
}
