// Awaited reads, which leave the calling thread free. A worker leads the plan if there is one, and
// otherwise it runs here in slices, between which the event loop turns.
import type {Bridge} from './native/bridge';
import type {Operand} from './native/operand';

const SLICE_MS = 6;

interface Read {
  readonly operand: Operand;
  /** Takes the operand when it is computed. What this throws goes to `reject`. */
  readonly resolve: (computed: Operand) => void;
  readonly reject: (error: unknown) => void;
}

export class Reads {
  /** Unless it is empty, a call of `turn` is on its way. */
  private readonly queue: Read[] = [];

  constructor(private readonly bridge: Bridge) {}

  /** Little work is done at once. Throws if that fails. */
  add(read: Read): void {
    const {bridge, queue} = this;
    if (bridge.instance.nextTurn === undefined || bridge.computeSome(read.operand, 0)) {
      return read.resolve(read.operand);
    }
    // The program may dispose of the tensor.
    if (queue.push({...read, operand: bridge.retain(read.operand)}) === 1) this.schedule();
  }

  /** Settles every read now. */
  finish(): void {
    while (this.queue.length > 0) this.settleFirst(Infinity);
  }

  private schedule(): void {
    const {leader, nextTurn} = this.bridge.instance;
    if (!leader?.lead(() => this.turn(0))) nextTurn!(() => this.turn(SLICE_MS));
  }

  private turn(milliseconds: number): void {
    // The next read starts before the program hears of this one, and so keeps its place.
    const deadline = performance.now() + 2 * SLICE_MS;
    while (this.queue.length > 0 && this.settleFirst(milliseconds)) {
      if (performance.now() > deadline) break;
      milliseconds = 0;
    }
    if (this.queue.length > 0) this.schedule();
  }

  /** Returns whether that much time was enough. */
  private settleFirst(milliseconds: number): boolean {
    const {bridge, queue} = this;
    const {operand, resolve, reject} = queue[0]!;
    try {
      if (milliseconds < Infinity && !bridge.computeSome(operand, milliseconds)) return false;
      resolve(operand);
    } catch (error) {
      reject(error);
    }
    queue.shift();
    bridge.exports.kestrel_release(operand.handle);
    return true;
  }
}
