// Exporters write "to the end" and "no limit" as the largest int64, for which the largest int32
// serves as well. Any other use of an integer beyond int32 would give a wrong result.
import {fail} from '../tensors';
import type {Constant} from './tensor';

/** The inputs at which a huge integer only means "no limit". */
const LIMITS: Record<string, number[] | undefined> = {
  Slice: [1, 2, 4],
  Loop: [0],
  NonMaxSuppression: [2],
};

/** These hand their first input on, and Concat all. */
const CARRIERS = ['Identity', 'Reshape', 'Squeeze', 'Unsqueeze', 'Concat', 'Cast to int64'];

export class Overflows {
  private readonly constants: {name: string; constant: Constant; slot: number}[] = [];
  private readonly uses = new Map<
    number,
    {op: string; index: number; outputs: readonly number[]}[]
  >();

  noteConstant(name: string, constant: Constant, slot: number): void {
    if (constant.type.isWide) this.constants.push({name, constant, slot});
  }

  noteUse(op: string, index: number, slot: number, outputs: readonly number[]): void {
    if (!this.uses.has(slot)) this.uses.set(slot, []);
    this.uses.get(slot)!.push({op, index, outputs});
  }

  check(): void {
    const reached = new Map<number, string>();
    for (const {name, constant, slot} of this.constants)
      if (constant.hasOverflow()) reached.set(slot, name);
    for (const [slot, name] of reached) {
      for (const {op, index, outputs} of this.uses.get(slot) ?? []) {
        if (CARRIERS.includes(op) && (index === 0 || op === 'Concat')) {
          if (!reached.has(outputs[0])) reached.set(outputs[0], name);
        } else if (!LIMITS[op]?.includes(index)) {
          fail(`'${name}' holds an integer beyond int32, which goes into ${op}.`);
        }
      }
    }
  }
}
