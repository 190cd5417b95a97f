// Whether the traced calls so far show that a function always does the same.
import type {Tensor} from '@tensorflow/tfjs-core';

import type {Replay} from './replay';

/** A first call may build layers, and an argument may be a tensor that the function closes over. */
const MOST_FRESH_STARTS = 3;

export class Evidence {
  private fingerprint: string | undefined;
  private capturedIds: readonly number[] = [];
  /**
   * For each input, its id if all those calls had the same tensor. Whether the function reads that
   * as its argument or closes over it shows only when another comes.
   */
  private inputIds: (number | undefined)[] = [];
  private starts = 0;

  /** Whether the calls say anything about these inputs. */
  covers(inputs: readonly Tensor[]): boolean {
    return this.inputIds.every((id, i) => id === undefined || id === inputs[i]!.id);
  }

  /** Returns true if the call may be replayed, false if it takes another, or why none ever may. */
  add(outcome: Replay | string, inputs: readonly Tensor[]): boolean | string {
    if (typeof outcome === 'string') return this.starts++ === 0 ? false : outcome;
    const ids = inputs.map(({id}) => id);
    const {capturedIds} = outcome;
    const fingerprint = outcome.fingerprint();
    if (fingerprint === this.fingerprint) {
      this.inputIds = ids.map((id, i) => (id === this.inputIds[i] ? id : undefined));
      return true;
    }
    const wasAmbiguous =
      this.inputIds.some((id) => capturedIds.includes(id!)) ||
      ids.some((id) => this.capturedIds.includes(id));
    if (this.fingerprint !== undefined && (!wasAmbiguous || this.starts >= MOST_FRESH_STARTS)) {
      return (
        'two calls differed: in their ops, in the tensors that they use, or in JavaScript data ' +
        'that changes. Pass what changes as a tensor.'
      );
    }
    this.starts++;
    this.fingerprint = fingerprint;
    this.capturedIds = capturedIds;
    this.inputIds = ids;
    return false;
  }
}
