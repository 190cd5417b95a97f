// A protobuf message whose fields are taken by number. A field of the wrong kind is damage.
import {PbfReader} from 'pbf';

import {fail} from '../tensors';

type Field = number | Uint8Array;

const damaged = (): never => fail('it is cut short, damaged, or not an ONNX file.');
const text = /* @__PURE__ */ new TextDecoder();

/** `Infinity` if the library finds no valid value there. */
function positionAfter(reader: PbfReader, read: () => void): number {
  try {
    read();
    return reader.pos;
  } catch {
    return Infinity;
  }
}

function readField(reader: PbfReader): Field {
  if (reader.type === 0) return reader.readVarint(true);
  if (reader.type === 2) return reader.readBytes();
  if (reader.type === 5) return reader.readFloat();
  return reader.type === 1 ? reader.readDouble() : damaged();
}

export class Message {
  private readonly fields = new Map<number, Field[]>();

  constructor(bytes: Uint8Array) {
    const reader = new PbfReader(bytes);
    const end = positionAfter(reader, () => {
      while (reader.pos < bytes.length) {
        const number = reader.nextField() || damaged();
        const list = this.fields.get(number);
        if (list) list.push(readField(reader));
        else this.fields.set(number, [readField(reader)]);
      }
    });
    if (end !== bytes.length) damaged();
  }

  get isEmpty(): boolean {
    return this.fields.size === 0;
  }

  has(number: number): boolean {
    return this.fields.has(number);
  }

  /** Whether a repeated field of numbers is one run of bytes. */
  isPacked(number: number): boolean {
    const list = this.fields.get(number);
    return list?.length === 1 && typeof list[0] !== 'number';
  }

  number(number: number): number {
    const value = this.fields.get(number)?.at(-1) ?? 0;
    return typeof value === 'number' ? value : damaged();
  }

  /** Of a repeated field, packed or not. */
  numbers(number: number, kind: 'int' | 'float' | 'double' = 'int'): number[] {
    const values: number[] = [];
    for (const field of this.fields.get(number) ?? []) {
      if (typeof field === 'number') {
        values.push(field);
        continue;
      }
      const reader = new PbfReader(field);
      const next = {
        int: () => reader.readVarint(true),
        float: () => reader.readFloat(),
        double: () => reader.readDouble(),
      }[kind];
      const end = positionAfter(reader, () => {
        while (reader.pos < field.length) values.push(next());
      });
      if (end !== field.length) damaged();
    }
    return values;
  }

  allBytes(number: number): Uint8Array[] {
    return (this.fields.get(number) ?? []).map((field) =>
      typeof field === 'number' ? damaged() : field,
    );
  }

  strings(number: number): string[] {
    return this.allBytes(number).map((bytes) => text.decode(bytes));
  }

  string(number: number): string {
    return this.strings(number).at(-1) ?? '';
  }

  messages(number: number): Message[] {
    return this.allBytes(number).map((bytes) => new Message(bytes));
  }

  message(number: number): Message | undefined {
    return this.messages(number).at(-1);
  }
}
