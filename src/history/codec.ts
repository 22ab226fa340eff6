import { lastOf, nth } from '../age/nth';
import type { Sample } from '../model/queue';

/**
 * Samples as text, newest first, each as its difference from the one after it. A sample takes about a dozen
 * characters, adding one touches only the front, and reading stops as soon as it has gone back far enough.
 */

const FIELDS = 13;
const FIRST_CHARACTER = '0'.charCodeAt(0);
/** Each character holds one digit of this base, plus the base itself when another digit follows. */
const BASE = 32;
/** A tenth of a second is far finer than the broker's statistics. */
const TIME_UNIT_MS = 100;

function toRow({ at, blur = 0, depth, ready, unacked, counters: c }: Sample): number[] {
  const rest = [c.delivered, c.acked, c.deliveredAutoAck, c.fetched, c.fetchedAutoAck, c.fetchedEmpty, c.redelivered];
  return [Math.floor(at / TIME_UNIT_MS), depth, unacked, c.published, ...rest, depth - ready - unacked, blur].map(
    Math.round,
  );
}

function toSample(row: number[]): Sample {
  const [at = 0, depth = 0, unacked = 0, published = 0, delivered = 0, acked = 0, deliveredAutoAck = 0] = row;
  const [fetched = 0, fetchedAutoAck = 0, fetchedEmpty = 0, redelivered = 0, other = 0, blur] = row.slice(7);
  const counters = {
    published,
    delivered,
    deliveredAutoAck,
    fetched,
    fetchedAutoAck,
    fetchedEmpty,
    acked,
    redelivered,
  };
  return { at: at * TIME_UNIT_MS, blur: blur || undefined, depth, ready: depth - unacked - other, unacked, counters };
}

function writeNumber(codes: number[], value: number): void {
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest >= BASE; rest = Math.floor(rest / BASE)) codes.push(FIRST_CHARACTER + BASE + (rest % BASE));
  codes.push(FIRST_CHARACTER + rest);
}

/** `samples` are oldest first. The text leads back from `newer`, which is not in it. */
export function encodeSamples(samples: readonly Sample[], newer: Sample): string {
  const codes: number[] = [];
  let after = toRow(newer);
  for (const row of samples.map(toRow).reverse()) {
    const changes = row.map((value, field) => nth(after, field) - value);
    writeNumber(
      codes,
      changes.reduce((mask, change, field) => (change === 0 ? mask : mask + 2 ** field), 0),
    );
    for (const change of changes) if (change !== 0) writeNumber(codes, change);
    after = row;
  }
  return Buffer.from(codes).toString('latin1');
}

/** Oldest first, from the last sample at or before `since`, and ending with `newer`. */
export function decodeSamples(text: string, newer: Sample, since = Number.NEGATIVE_INFINITY): Sample[] {
  const samples = [newer];
  const row = toRow(newer);
  let position = 0;
  const readNumber = (): number => {
    let value = 0;
    for (let scale = 1; position < text.length; scale *= BASE) {
      const digit = text.charCodeAt(position++) - FIRST_CHARACTER;
      value += (digit % BASE) * scale;
      if (digit < BASE) break;
    }
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  };
  while (position < text.length && lastOf(samples).at > since) {
    const mask = readNumber();
    for (let field = 0; field < FIELDS; field++) if (mask & (1 << field)) row[field] = nth(row, field) - readNumber();
    samples.push(toSample(row));
  }
  return samples.reverse();
}
