// The type and the quantization of a tensor, and the steps that convert it.
import type {Operand} from '../../native/operand';
import {isByte} from '../bytes';
import {centredSteps, dequantize, quantize} from '../composites';
import type {ElementType} from '../elements';
import {narrowed} from '../integers';
import {along, cast, mul, tensorOf} from '../tensors';

type Conversion = (inputs: Operand[]) => Operand;

export class Form {
  constructor(
    readonly type: ElementType,
    /** None, one, or one for each place along `axis`. */
    readonly scales: number[],
    readonly zeros: number[],
    private readonly axis: number,
  ) {}

  get isQuantized(): boolean {
    return this.scales.length > 0;
  }

  equals(other: Form): boolean {
    const keyOf = ({type, scales, zeros}: Form) => `${type.name} ${scales.join()} ${zeros.join()}`;
    return keyOf(this) === keyOf(other);
  }

  readonly fromInput: Conversion = ([x]) =>
    this.toReal([narrowed(cast(x, this.type.dtype), this.type.bounds)]);

  readonly toReal: Conversion = ([steps]) => {
    const {scales, zeros} = this;
    if (scales.length <= 1)
      return this.isQuantized ? dequantize(steps, scales[0], zeros[0] ?? 0) : steps;
    // The runtime also takes a bias whose axis is that of its filter.
    const axis = steps.rank === 1 ? 0 : this.axis;
    const spread = (values: number[], dtype: 'int32' | 'float32') =>
      along(tensorOf(values, dtype), axis, steps.rank);
    return dequantize(
      steps,
      spread(scales, 'float32'),
      zeros.some(Boolean) ? spread(zeros, 'int32') : 0,
    );
  };

  readonly toSteps: Conversion = ([x]) =>
    cast(quantize(x, this.scales[0], this.zeros[0] ?? 0, this.type.bounds!), 'int32');

  /** From floats to the nearest steps, as floats that count from the zero point. */
  readonly centre: Conversion = ([x]) =>
    centredSteps(x, this.scales[0], this.zeros[0] ?? 0, this.type.bounds!);

  readonly fromCentred: Conversion = ([steps]) => mul(steps, this.scales[0]);

  /** Whether it is bytes with one scale, or with one for each of `count` places along `axis`. */
  isBytes(axis?: number, count?: number): boolean {
    const {scales, zeros} = this;
    const fits = scales.length === 1 || (this.axis === axis && scales.length === count);
    return (
      isByte(this.type) &&
      fits &&
      scales.every((scale) => scale > 0) &&
      zeros.length === scales.length
    );
  }
}
