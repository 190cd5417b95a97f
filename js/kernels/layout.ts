import type {ConcatAttrs, PadV2Attrs, TransposeAttrs} from '@tensorflow/tfjs-core';

import {ANY} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel, listKernel} from '../kernel';

export const layoutKernels: Kernel[] = [
  kernel('Identity', {x: ANY}, ({x}) => x),
  kernel('Transpose', {x: ANY}, ({x}, {perm}: TransposeAttrs) => abi.transpose(x, perm)),
  kernel('PadV2', {x: ANY}, ({x}, {paddings, constantValue}: PadV2Attrs) =>
    abi.pad(x, paddings.flat(), constantValue),
  ),
  listKernel('Concat', ANY, (parts, {axis}: ConcatAttrs) =>
    abi.concat(parts, axis < 0 ? axis + parts[0].rank : axis),
  ),
];
