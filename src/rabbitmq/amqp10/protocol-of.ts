import { isUtf8 } from 'node:buffer';
import { Properties } from '../amqp/properties';
import { type Amqp10Type, contentOf, entriesOf, integerOf, itemsOf, NULL, textOf, typeOf } from './encoding';
import { type MessageSections, PROPERTY } from './sections';

/**
 * The broker stores a message in the protocol that it was published in, converts it for a consumer of the other, and
 * does not say which it was. These tell from what its conversions (`mc_amqpl.erl`) can and cannot produce.
 */

const MAX_SHORT_STRING = 255;
/** A longer 0-9-1 string is converted to a binary. */
const MAX_CONVERTED_STRING = 4096;
const SHARED_TYPES: Amqp10Type[] = [
  'null',
  'boolean',
  'byte',
  'ubyte',
  'short',
  'ushort',
  'int',
  'uint',
  'long',
  'float',
  'double',
  'binary',
];
/** Added on delivery, whatever the message's protocol. */
const BROKER_ANNOTATIONS = ['x-opt-deaths', 'x-opt-rabbitmq-received-time'];
const TRACES = /amqp-1\.0|x-(?:opt-|message-id|correlation-id)/;
const URN_UUID = /^urn:uuid:.{36}$/;

/** Read over AMQP 1.0: true if no 0-9-1 message converts to this, so it was published over AMQP 1.0. */
export function needsAmqp10(sections: MessageSections): boolean {
  const names = sections.all.map(({ name }) => name);
  const bare = names.filter((name) => name !== 'header' && name !== 'message-annotations').join();
  if (!/^(properties,)?(application-properties,)?data$/.test(bare)) return true;
  const [properties, own] = [sections.fields('properties'), sections.entries('application-properties')];
  // The conversion leaves out a section that would be empty.
  if (names.includes('properties') && properties.every((value) => typeOf(value) === 'null')) return true;
  if (names.includes('application-properties') && own.length === 0) return true;
  if ([...sections.values('properties'), ...sections.values('application-properties')].some(isWiderThanNeeded))
    return true;
  return !(
    properties.every(isConvertedProperty) &&
    own.every(([key, value]) => isConvertedHeader(key, value)) &&
    sections.entries('message-annotations').every(([key, value]) => isConvertedAnnotation(key, value))
  );
}

/**
 * With both readings of a message that could be of either protocol: an AMQP 1.0 binary is read over 0-9-1 as a string,
 * and would come back as one.
 */
export function losesBinaries(sections: MessageSections, over091: Properties): boolean {
  return textLikeBinaries(sections).some((name) => fieldTypeOf(over091, name) === 'S');
}

/** The names of the application properties and annotations that hold one. */
export function textLikeBinaries(sections: MessageSections): string[] {
  return [...sections.entries('application-properties'), ...sections.entries('message-annotations')]
    .filter(([, value]) => typeOf(value) === 'binary' && isConvertedString(value))
    .map(([key]) => textOf(key) ?? '');
}

/** Read over 0-9-1: whether it has traces of a conversion from AMQP 1.0. Many converted messages have none. */
export function showsAmqp10(bytes: Buffer): boolean {
  // Asked of every message, and searching the bytes is far cheaper than parsing them.
  if (!TRACES.test(bytes.toString('latin1'))) return false;
  try {
    const properties = new Properties(bytes);
    const hasBinaryId = ['x-message-id', 'x-correlation-id'].some((name) => fieldTypeOf(properties, name) === 'x');
    const hasAnnotation = properties.headerNames().some((name) => name.startsWith('x-opt-'));
    return hasBinaryId || hasAnnotation || properties.text('type') === 'amqp-1.0';
  } catch {
    return false;
  }
}

/** The broker gives a list or a map a 32-bit size only when one byte will not do. Many clients always do. */
function isWiderThanNeeded(value: Buffer): boolean {
  return (value[0] === 0xd0 || value[0] === 0xd1) && value.length < 256;
}

function fieldTypeOf(properties: Properties, header: string): string {
  return String.fromCharCode(properties.headerBytes(header)?.[0] ?? 0);
}

function isConvertedProperty(value: Buffer, position: number): boolean {
  const type = typeOf(value);
  if (type === 'null') return true;
  const isShort = (contentOf(value)?.length ?? Infinity) <= MAX_SHORT_STRING;
  switch (position) {
    case PROPERTY.messageId:
    case PROPERTY.correlationId:
      return type === 'uuid' || (type === 'string' && isShort && !URN_UUID.test(textOf(value) ?? ''));
    case PROPERTY.userId:
      return isShort;
    case PROPERTY.replyTo:
      return isConvertedReplyTo(textOf(value) ?? '');
    case PROPERTY.contentType:
    case PROPERTY.contentEncoding:
      return type === 'symbol' && isShort;
    case PROPERTY.creationTime:
      return isConvertedValue(value);
    case PROPERTY.groupId:
      return type === 'string' && isShort;
    default:
      return false;
  }
}

/** The queue's name, with all but the unreserved characters percent-encoded. */
function isConvertedReplyTo(address: string): boolean {
  const escapes = address.match(/%../g) ?? [];
  const isNeedless = (code: string): boolean => /[\w.~-]/.test(String.fromCharCode(Number.parseInt(code.slice(1), 16)));
  return /^\/queues\/([\w.~-]|%[0-9A-F]{2})*$/.test(address) && !escapes.some(isNeedless);
}

function isConvertedHeader(key: Buffer, value: Buffer): boolean {
  const name = textOf(key) ?? '';
  const isName = typeOf(key) === 'string' && Buffer.byteLength(name) <= MAX_SHORT_STRING && !/^(x-|B?CC$)/.test(name);
  return isName && typeOf(value) !== 'list' && typeOf(value) !== 'map' && isConvertedValue(value);
}

function isConvertedAnnotation(key: Buffer, value: Buffer): boolean {
  const name = textOf(key) ?? '';
  if (BROKER_ANNOTATIONS.includes(name)) return true;
  if (name.startsWith('x-basic-') && name !== 'x-basic-type') return false;
  return name.startsWith('x-') && Buffer.byteLength(name) <= MAX_SHORT_STRING && isConvertedValue(value);
}

function isConvertedValue(value: Buffer = NULL): boolean {
  const type = typeOf(value);
  if (type === 'string') return isConvertedString(value);
  if (type === 'timestamp') return (integerOf(value) ?? 0n) % 1000n === 0n;
  if (type === 'list') return itemsOf(value).every((item) => isConvertedValue(item));
  if (type === 'map')
    return entriesOf(value).every(([key, item]) => typeOf(key) === 'symbol' && isConvertedValue(item));
  return SHARED_TYPES.includes(type);
}

function isConvertedString(value: Buffer): boolean {
  const content = contentOf(value) ?? NULL;
  return content.length <= MAX_CONVERTED_STRING && isUtf8(content) && !content.includes(0);
}
