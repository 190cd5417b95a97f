import type {KernelConfig} from '@tensorflow/tfjs-core';

import type {Core} from '../core';
import {configOf, type Kernel} from '../kernel';
import {elementwiseKernels} from './elementwise';
import {layoutKernels} from './layout';
import {productKernels} from './products';
import {windowKernels} from './windows';

export const KERNELS: readonly Kernel[] = [
  ...elementwiseKernels,
  ...layoutKernels,
  ...productKernels,
  ...windowKernels,
];

export function kernelConfigs(tf: Core): KernelConfig[] {
  return KERNELS.map((kernel) => configOf(tf, kernel));
}
