import type {KernelConfig} from '@tensorflow/tfjs-core';

import type {Core} from '../core';
import {configOf, type Kernel} from '../kernel';
import {creationKernels} from './creation';
import {elementwiseKernels} from './elementwise';
import {imageKernels} from './images';
import {indexingKernels} from './indexing';
import {layoutKernels} from './layout';
import {productKernels} from './products';
import {reductionKernels} from './reductions';
import {slicingKernels} from './slicing';
import {windowKernels} from './windows';

export const KERNELS: readonly Kernel[] = [
  ...creationKernels,
  ...elementwiseKernels,
  ...imageKernels,
  ...indexingKernels,
  ...layoutKernels,
  ...productKernels,
  ...reductionKernels,
  ...slicingKernels,
  ...windowKernels,
];

export function kernelConfigs(tf: Core): KernelConfig[] {
  return KERNELS.map((kernel) => configOf(tf, kernel));
}
