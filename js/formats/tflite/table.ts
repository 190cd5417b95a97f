// A FlatBuffers table whose fields are taken by number. The library checks no bounds, so this does.
import {ByteBuffer} from 'flatbuffers';

import {fail} from '../tensors';

const damaged = (): never => fail('it is cut short or damaged.');

class File extends ByteBuffer {
  /** Tables may share their lists, by which a small file could seem to be of any size. */
  private budget = 16 * this.capacity() + 2 ** 20;

  /** Returns `at`, if that many bytes are there. */
  within(at: number, length: number): number {
    return at >= 0 && length >= 0 && at + length <= this.capacity() ? at : damaged();
  }

  spend(count: number): void {
    if ((this.budget -= count) < 0) fail('it is damaged: its lists are far longer than the file.');
  }
}

export class Table {
  private constructor(
    private readonly file: File,
    private readonly position: number,
  ) {
    const vtable = file.within(position - file.readInt32(file.within(position, 4)), 4);
    file.within(vtable, file.readInt16(vtable));
  }

  static root(bytes: Uint8Array): Table {
    const file = new File(bytes);
    return new Table(file, file.__indirect(file.within(0, 4)));
  }

  has(field: number): boolean {
    return this.place(field, 1) !== undefined;
  }

  byte(field: number): number {
    const at = this.place(field, 1);
    return at === undefined ? 0 : this.file.readInt8(at);
  }

  flag(field: number): boolean {
    return this.byte(field) !== 0;
  }

  int(field: number, fallback = 0): number {
    const at = this.place(field, 4);
    return at === undefined ? fallback : this.file.readInt32(at);
  }

  long(field: number): number {
    const at = this.place(field, 8);
    return at === undefined ? 0 : Number(this.file.readInt64(at));
  }

  float(field: number): number {
    const at = this.place(field, 4);
    return at === undefined ? 0 : this.file.readFloat32(at);
  }

  string(field: number): string {
    const at = this.place(field, 4);
    this.file.spend(this.bytes(field).length);
    return at === undefined ? '' : (this.file.__string(at) as string);
  }

  table(field: number): Table | undefined {
    const at = this.place(field, 4);
    return at === undefined ? undefined : new Table(this.file, this.file.__indirect(at));
  }

  /** Of a vector whose elements have `size` bytes. */
  bytes(field: number, size = 1): Uint8Array {
    const [start, count] = this.vector(field, size);
    return this.file.bytes().subarray(start, start + count * size);
  }

  ints(field: number): number[] {
    return this.list(field, 4, (at) => this.file.readInt32(at));
  }

  longs(field: number): number[] {
    return this.list(field, 8, (at) => Number(this.file.readInt64(at)));
  }

  floats(field: number): number[] {
    return this.list(field, 4, (at) => this.file.readFloat32(at));
  }

  tables(field: number): Table[] {
    return this.list(field, 4, (at) => new Table(this.file, this.file.__indirect(at)));
  }

  private place(field: number, size: number): number | undefined {
    const offset = this.file.__offset(this.position, 4 + 2 * field);
    return offset === 0 ? undefined : this.file.within(this.position + offset, size);
  }

  private vector(field: number, size: number): [start: number, count: number] {
    const {file} = this;
    const at = this.place(field, 4);
    if (at === undefined) return [0, 0];
    file.within(file.__indirect(at), 4);
    const count = file.__vector_len(at);
    return [file.within(file.__vector(at), count * size), count];
  }

  private list<T>(field: number, size: number, read: (at: number) => T): T[] {
    const [start, count] = this.vector(field, size);
    this.file.spend(count);
    return Array.from({length: count}, (_, i) => read(start + i * size));
  }
}
