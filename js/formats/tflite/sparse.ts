// Sparse weights, which are stored level by level in the order of a traversal.
import type {TypedArray} from '@tensorflow/tfjs-core';

import {type ElementType, readElements, TYPES} from '../elements';
import {fail, product} from '../tensors';
import {LEVEL, SPARSITY} from './schema';
import type {Table} from './table';

const MOST_ELEMENTS = 2 ** 26;

function indicesOf(level: Table, typeField: number): TypedArray {
  const type = [TYPES.int32, TYPES.uint16, TYPES.uint8][level.byte(typeField) - 1];
  const bytes = type && level.table(typeField + 1)?.bytes(0, type.bits / 8);
  return bytes
    ? readElements(type, bytes, bytes.length / (type.bits / 8), 'a sparse tensor')
    : new Int32Array();
}

export function densify(
  sparsity: Table,
  type: ElementType,
  bytes: Uint8Array,
  shape: number[],
  name: string,
): TypedArray {
  const damaged = () => fail(`it is damaged: the indices of the sparse '${name}' do not fit.`);
  const count = product(shape);
  if (count > MOST_ELEMENTS)
    fail(`the sparse '${name}' is above the limit of ${MOST_ELEMENTS} elements.`);
  const stored = readElements(type, bytes, Math.floor((8 * bytes.length) / type.bits), name);
  const [order, blockMap, tables] = [
    sparsity.ints(SPARSITY.order),
    sparsity.ints(SPARSITY.blockMap),
    sparsity.tables(SPARSITY.levels),
  ];
  const rank = shape.length;
  const isOrder = [...order].sort((a, b) => a - b).every((axis, i) => axis === i);
  if (
    !isOrder ||
    order.length !== rank + blockMap.length ||
    tables.length !== order.length ||
    blockMap.length > rank
  )
    damaged();

  // The axes of the blocks follow those of the tensor, which count whole blocks.
  const sizes = [
    ...shape,
    ...blockMap.map((_, i) => tables[order.indexOf(rank + i)].int(LEVEL.size)),
  ];
  const strides = shape.map((_, axis) => product(shape.slice(axis + 1)));
  blockMap.forEach((axis, i) => {
    strides[rank + i] = strides[axis];
    strides[axis] *= sizes[rank + i];
    sizes[axis] /= sizes[rank + i];
    if (!(axis >= 0 && axis < rank && sizes[rank + i] > 0 && Number.isInteger(sizes[axis])))
      damaged();
  });
  const levels = tables.map((level, i) => ({
    size: sizes[order[i]],
    stride: strides[order[i]],
    segments: level.flag(LEVEL.isSparse) ? indicesOf(level, LEVEL.segmentsType) : undefined,
    indices: indicesOf(level, LEVEL.indicesType),
  }));

  const dense = new (stored.constructor as new (length: number) => TypedArray)(count);
  const visit = (depth: number, place: number, offset: number): void => {
    if (depth === levels.length) return void (dense[offset] = stored[place] ?? damaged());
    const {size, stride, segments, indices} = levels[depth];
    const [first, end] = segments
      ? [segments[place], segments[place + 1]]
      : [place * size, (place + 1) * size];
    if (!(end - first >= 0 && end - first <= size)) damaged();
    for (let at = first; at < end; at++) {
      const index = segments ? indices[at] : at - first;
      visit(depth + 1, at, index >= 0 && index < size ? offset + index * stride : damaged());
    }
  };
  if (count > 0) visit(0, 0, 0);
  return dense;
}
