/** AMQP field tables. Values are decoded only to be read; whatever is written back is copied as bytes. */

export interface Field {
  name: string;
  /** Offsets of the name's length, of the type tag, and past the value. */
  start: number;
  valueAt: number;
  end: number;
}

const LENGTH_PREFIXED = -1;
const WIDTHS = { V: 0, tbB: 1, su: 2, Iif: 4, D: 5, lLdT: 8, SxAF: LENGTH_PREFIXED };
const WIDTH_BY_TAG: (number | undefined)[] = Array(256);
for (const [tags, width] of Object.entries(WIDTHS)) for (const tag of Buffer.from(tags)) WIDTH_BY_TAG[tag] = width;
/** `x-death` is three deep. Deeper values are still carried, but read as undefined. */
const DEEPEST = 8;

function tagAt(bytes: Buffer, at: number): string {
  return String.fromCharCode(bytes.readUInt8(at));
}

function endOfValue(bytes: Buffer, at: number): number {
  const width = WIDTH_BY_TAG[bytes.readUInt8(at)];
  if (width === undefined) throw new RangeError(`Unknown AMQP field type "${tagAt(bytes, at)}"`);
  return width === LENGTH_PREFIXED ? at + 5 + bytes.readUInt32BE(at + 1) : at + 1 + width;
}

/** The same few names come in every message, and comparing their bytes is much cheaper than decoding them. */
const recentNames: (string | undefined)[] = Array(1024);

function nameAt(bytes: Buffer, from: number, to: number): string {
  let slot = 0;
  for (let at = from; at < to; at++) slot = (slot * 31 + (bytes[at] ?? 0)) & 1023;
  const known = recentNames[slot];
  if (known !== undefined && spells(bytes, from, to, known)) return known;
  const name = bytes.toString('utf8', from, to);
  recentNames[slot] = name;
  return name;
}

/** Only ever true of ASCII. */
function spells(bytes: Buffer, from: number, to: number, name: string): boolean {
  if (name.length !== to - from) return false;
  for (let index = 0; index < name.length; index++) {
    const code = name.charCodeAt(index);
    if (code > 0x7f || code !== bytes[from + index]) return false;
  }
  return true;
}

/** Throws a RangeError if the table is malformed. */
export function listFields(bytes: Buffer, from: number, to: number): Field[] {
  const fields: Field[] = [];
  for (let start = from; start < to; ) {
    const valueAt = start + 1 + bytes.readUInt8(start);
    const end = endOfValue(bytes, valueAt);
    if (end > to) throw new RangeError('An AMQP field runs past its table');
    fields.push({ name: nameAt(bytes, start + 1, valueAt), start, valueAt, end });
    start = end;
  }
  return fields;
}

/** Byte arrays read as text, since .NET clients write their strings so. Timestamps read as their number. */
export function readValue(bytes: Buffer, at: number, depth = 0): unknown {
  const start = at + 1;
  switch (tagAt(bytes, at)) {
    case 'S':
    case 'x':
      return bytes.toString('utf8', start + 4, endOfValue(bytes, at));
    case 'F':
      return depth < DEEPEST ? readTable(bytes, start + 4, endOfValue(bytes, at), depth + 1) : undefined;
    case 'A':
      return depth < DEEPEST ? readArray(bytes, start + 4, endOfValue(bytes, at), depth + 1) : undefined;
    case 't':
      return bytes[start] !== 0;
    case 'b':
    case 's':
    case 'I':
      return bytes.readIntBE(start, endOfValue(bytes, at) - start);
    case 'B':
    case 'u':
    case 'i':
      return bytes.readUIntBE(start, endOfValue(bytes, at) - start);
    case 'l':
    case 'L':
    case 'T':
      return bytes.readInt32BE(start) * 2 ** 32 + bytes.readUInt32BE(start + 4);
    case 'f':
      return bytes.readFloatBE(start);
    case 'd':
      return bytes.readDoubleBE(start);
    case 'D':
      return bytes.readUInt32BE(start + 1) / 10 ** bytes.readUInt8(start);
    default:
      return null;
  }
}

function readTable(bytes: Buffer, from: number, to: number, depth: number): Record<string, unknown> {
  const table: Record<string, unknown> = {};
  for (const { name, valueAt } of listFields(bytes, from, to)) {
    if (name !== '__proto__') table[name] = readValue(bytes, valueAt, depth);
  }
  return table;
}

function readArray(bytes: Buffer, from: number, to: number, depth: number): unknown[] {
  const values: unknown[] = [];
  for (let at = from; at < to; at = endOfValue(bytes, at)) values.push(readValue(bytes, at, depth));
  return values;
}

/** A field whose value, with its type tag, is already encoded. */
export function encodeField(name: string, value: Buffer): Buffer {
  return Buffer.concat([Buffer.of(Buffer.byteLength(name)), Buffer.from(name), value]);
}

export function textField(name: string, text: string | Buffer): Buffer {
  const bytes = Buffer.from(text);
  return encodeField(name, Buffer.concat([taggedInt32('S', bytes.length), bytes]));
}

export function textListField(name: string, texts: string[]): Buffer {
  const items = Buffer.concat(texts.flatMap((text) => [taggedInt32('S', Buffer.byteLength(text)), Buffer.from(text)]));
  return encodeField(name, Buffer.concat([taggedInt32('A', items.length), items]));
}

export function integerField(name: string, value: number): Buffer {
  return encodeField(name, taggedInt32('I', value));
}

function taggedInt32(tag: string, value: number): Buffer {
  const bytes = Buffer.alloc(5, tag);
  bytes.writeInt32BE(value, 1);
  return bytes;
}
