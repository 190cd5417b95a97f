import type {Kernel} from '../kernel';

export const windowKernels: Kernel[] = [];
