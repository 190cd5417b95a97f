import {COMPLEX} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';

export const signalKernels: Kernel[] = [
  kernel('FFT', {input: COMPLEX}, ({input}) => abi.fft(input, false)),
  kernel('IFFT', {input: COMPLEX}, ({input}) => abi.fft(input, true)),
];
