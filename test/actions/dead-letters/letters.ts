import { encodeField, integerField, textField } from '../../../src/rabbitmq/amqp/field-table';
import { Properties } from '../../../src/rabbitmq/amqp/properties';

const NO_PROPERTIES = Buffer.alloc(2);
/** The length byte of an empty name. */
const NAMELESS = 1;

function encode(name: string, value: unknown): Buffer {
  if (typeof value === 'number') return integerField(name, value);
  if (typeof value === 'string') return textField(name, value);
  const parts = Array.isArray(value)
    ? value.map((item) => encode('', item).subarray(NAMELESS))
    : Object.entries(value as object).map(([key, item]) => encode(key, item));
  const sized = textField('', Buffer.concat(parts)).subarray(NAMELESS + 1);
  return encodeField(name, Buffer.concat([Buffer.from(Array.isArray(value) ? 'A' : 'F'), sized]));
}

export function withHeaders(headers: object): Properties {
  const addHeaders = Object.entries(headers).map(([name, value]) => encode(name, value));
  return new Properties(
    new Properties(NO_PROPERTIES).edited({ dropHeader: () => false, addHeaders, dropUserId: false }),
  );
}

/** An `x-death` header, the latest death first, each written as `queue reason`. */
export function deaths(...entries: string[]): object {
  const entryOf = ([queue, reason]: string[]): object => ({
    queue,
    reason,
    exchange: 'shop',
    'routing-keys': ['order.paid'],
    time: 100,
  });
  return { 'x-death': entries.map((entry) => entryOf(entry.split(' '))) };
}
