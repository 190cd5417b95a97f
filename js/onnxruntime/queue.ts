// The runs of one engine, one at a time. One that waits holds only its inputs.
import type {Instance} from '../loader/instance';
import {Bridge} from '../native/bridge';
import type {Operand} from '../native/operand';
import {Reads} from '../reads';
import type {Resident} from './residents';

const SLICE_MS = 8;

export class Queue {
  readonly bridge: Bridge;
  /** For each session, its outputs that are in the heap. */
  readonly homes = new Set<Set<Resident>>();
  length = 0;
  private readonly reads: Reads;
  private last: Promise<unknown> = Promise.resolve();
  private lastTurn = 0;

  constructor(instance: Instance) {
    this.bridge = new Bridge(instance);
    this.reads = new Reads(this.bridge);
  }

  add<T>(job: () => T | Promise<T>): Promise<T> {
    this.length++;
    const result = this.last.then(() => this.pause()).then(job);
    const end = () => this.length--;
    this.last = result.then(end, end);
    return result;
  }

  /** Short work is done at once, and a row of it must not starve other events. */
  async pause(): Promise<void> {
    const {nextTurn} = this.bridge.instance;
    if (!nextTurn || performance.now() - this.lastTurn < SLICE_MS) return;
    await new Promise<void>(nextTurn);
    this.lastTurn = performance.now();
  }

  async moveOut(residents: Resident[]): Promise<void> {
    for (const resident of residents) await this.pause().then(() => resident.moveOut());
  }

  /** Leaves the thread free meanwhile. Fails if the tensor has a fault. */
  async compute(operand: Operand): Promise<void> {
    const {bridge} = this;
    await new Promise((resolve, reject) => this.reads.add({operand, resolve, reject}));
    bridge.check(bridge.exports.kestrel_compute(operand.handle));
  }
}
