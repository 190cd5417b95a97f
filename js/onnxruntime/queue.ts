// The runs of one engine, one at a time. One that waits holds only its inputs.
import type {Instance} from '../loader/instance';
import {Bridge} from '../native/bridge';
import type {Operand} from '../native/operand';
import {Reads} from '../reads';

const SLICE_MS = 8;

export class Queue {
  readonly bridge: Bridge;
  private readonly reads: Reads;
  private last: Promise<unknown> = Promise.resolve();
  private lastTurn = 0;

  constructor(instance: Instance) {
    this.bridge = new Bridge(instance);
    this.reads = new Reads(this.bridge);
  }

  add<T>(job: () => T | Promise<T>): Promise<T> {
    const result = this.last.then(async () => {
      // Short runs are done at once, and a row of them must not starve other events.
      const {nextTurn} = this.bridge.instance;
      if (nextTurn && performance.now() - this.lastTurn > SLICE_MS) {
        await new Promise<void>(nextTurn);
        this.lastTurn = performance.now();
      }
      return job();
    });
    this.last = result.then(ignore, ignore);
    return result;
  }

  /** Leaves the thread free meanwhile. Fails if the tensor has a fault. */
  async compute(operand: Operand): Promise<void> {
    const {bridge} = this;
    await new Promise((resolve, reject) => this.reads.add({operand, resolve, reject}));
    bridge.check(bridge.exports.kestrel_compute(operand.handle));
  }
}

function ignore(): void {}
