// The elements of outputs, which stay in the heap until they are read. Nobody disposes of them, and
// the garbage collector cannot see their size. So an old cache becomes a part of the one that
// continues it, and whatever else later runs pass over moves into an array, which it can see.
import type {Bridge} from '../native/bridge';
import {arrayOf} from '../native/copy';
import type {Operand} from '../native/operand';

/** What a session keeps of the outputs that its next run does not take. */
const SPARE_BYTES = 2 ** 22;
/** An output that more runs pass over is most likely garbage, and would only break up the heap. */
const MOST_PASSES = 16;

/** Its elements never change. They are in the heap, in an array, or within a longer one's. */
export class Resident {
  readonly bytes: number;
  /** The runs that have passed it over since its last use. */
  passes = 0;
  private array: Float32Array | undefined;
  private longer: Resident | undefined;
  /** Along which older caches lie within it, if any do. */
  private axis: number | undefined;

  /** `home` has those of its session that are in the heap, the least recently used first. */
  constructor(
    readonly bridge: Bridge,
    readonly operand: Operand,
    private readonly home: Set<Resident>,
  ) {
    this.bytes = operand.size * arrayOf(operand.dtype).BYTES_PER_ELEMENT;
    home.add(this);
  }

  /** Says whether it is in the heap, and counts that as a use. */
  touch(): boolean {
    this.passes = 0;
    return this.home.delete(this) && Boolean(this.home.add(this));
  }

  /** An array that the caller may write into. */
  read(): Float32Array {
    if (this.array && this.axis === undefined) return this.array;
    let whole = this.longer ?? this;
    while (whole.longer) whole = whole.longer;
    const all = whole.array ?? (this.bridge.view(whole.operand) as Float32Array);
    const {shape, size, dtype} = this.operand;
    const blocks = shape.slice(0, whole.axis ?? 0).reduce((a, b) => a * b, 1);
    const [length, stride] = [size / blocks, all.length / blocks];
    const part = new (arrayOf(dtype))(size);
    for (let i = 0; i < blocks; i++)
      part.set(all.subarray(i * stride, i * stride + length), i * length);
    return part;
  }

  /** Its own tensor needs it no more, but older caches may. */
  drop(): void {
    if (this.axis === undefined) this.leaveHeap();
  }

  moveOut(): void {
    if (this.home.has(this)) this.array = this.read();
    this.leaveHeap();
  }

  /** Becomes a part of the first of `outputs` that is longer along one axis, if that begins with it. */
  join(outputs: Set<Resident>): void {
    const {shape, dtype, handle} = this.operand;
    for (const longer of this.home.has(this) ? outputs : []) {
      const other = longer.operand;
      const [axis, ...more] = [...shape.keys()].filter((i) => shape[i] !== other.shape[i]);
      if (other.dtype !== dtype || other.rank !== shape.length || more.length > 0) continue;
      if (axis === undefined || axis !== (this.axis ?? axis) || longer.bytes < this.bytes) continue;
      outputs.delete(longer);
      if (!this.bridge.exports.begins_with(other.handle, handle, axis)) return;
      [this.longer, longer.axis] = [longer, axis];
      return this.leaveHeap();
    }
  }

  private leaveHeap(): void {
    if (this.home.delete(this)) this.bridge.exports.kestrel_release(this.operand.handle);
  }
}

/** Those that must move out before a run that takes `taken`. Up to three generations can take turns. */
export function surplusOf(home: Set<Resident>, taken: Set<Resident>): Resident[] {
  let room = [...taken].reduce((sum, {bytes}) => sum + 2 * bytes, SPARE_BYTES);
  return [...home]
    .reverse()
    .filter((one) => !taken.has(one) && (++one.passes > MOST_PASSES || (room -= one.bytes) < 0));
}
