// The type and the quantization of a tensor, and the steps that convert it.
import * as abi from '../../generated/abi';
import type {Operand} from '../../native/operand';
import {dequantize, quantize} from '../composites';
import type {ElementType} from '../elements';
import {narrowed} from '../integers';
import {along, cast, clamp, div, mul, tensorOf} from '../tensors';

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

  /** From floats to those of the nearest steps. */
  readonly round: Conversion = ([x]) => {
    const [[scale], [zero = 0], [low, high]] = [this.scales, this.zeros, this.type.bounds!];
    return mul(clamp(abi.unary(abi.UNARY_ROUND, div(x, scale)), low - zero, high - zero), scale);
  };
}
