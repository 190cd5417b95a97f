import type {Kernel} from '../kernel';

export const productKernels: Kernel[] = [];
