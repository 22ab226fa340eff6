import { createHash } from 'node:crypto';
import type { Properties } from '../../rabbitmq/amqp/properties';
import type { Topology } from '../../topology/topology';
import type { QueuedMessage } from '../mover/mover';
import { exceptionLabel } from './excerpts';
import { type DeadLetterCause, readFailure } from './failure';
import { isWrapped } from './frameworks';
import { changesInQueue } from './headers';
import { kindOf } from './kind';
import { type Payload, readPayload } from './payload';

export const FINGERPRINT_LENGTH = 16;
const IDENTIFYING_PROPERTIES = ['messageId', 'correlationId', 'type', 'replyTo', 'appId', 'contentType'] as const;

/** A message in a dead-letter queue. What is slow to work out is worked out once, and only when it is asked for. */
export class DeadLetter implements QueuedMessage {
  readonly routingKey: string;
  readonly properties: Properties;
  readonly body: Buffer;
  readonly cause: DeadLetterCause;
  private readonly known: { payload?: Payload; kind?: { value?: string }; exception?: string; fingerprint?: string } =
    {};

  /** `queue` is where the message is now. */
  constructor(
    message: QueuedMessage,
    readonly queue: string,
    topology: Topology,
  ) {
    this.routingKey = message.routingKey;
    this.properties = message.properties;
    this.body = message.body;
    this.cause = readFailure(message.properties, queue, topology);
  }

  get payload(): Payload {
    this.known.payload ??= readPayload(this.body, this.properties);
    return this.known.payload;
  }

  /** Not redacted. */
  get kind(): string | undefined {
    this.known.kind ??= { value: kindOf(this) };
    return this.known.kind.value;
  }

  /** Redacted, and without the ids and numbers of one message. */
  get exception(): string | undefined {
    const { rawException } = this.cause;
    this.known.exception ??= rawException && exceptionLabel(rawException);
    return this.known.exception;
  }

  get isWrapped(): boolean {
    return isWrapped(this.properties, this.body, this.queue);
  }

  /**
   * Names this message, since the broker gives it no id. It stays the same when the message is requeued or goes to the
   * tail. A message that fails again has a new `x-death`, and so a new fingerprint.
   */
  get fingerprint(): string {
    this.known.fingerprint ??= fingerprintOf(this);
    return this.known.fingerprint;
  }
}

function fingerprintOf({ properties, body }: QueuedMessage): string {
  // Sorted, since the broker reorders headers when it adds a delivery count.
  const names = properties
    .headerNames()
    .filter((name) => !changesInQueue(name))
    .sort();
  const hash = createHash('sha256').update(
    JSON.stringify([IDENTIFYING_PROPERTIES.map((name) => properties.text(name)), properties.timestamp(), names]),
  );
  for (const name of names) hash.update(properties.headerBytes(name) ?? '');
  return hash.update(body).digest('hex').slice(0, FINGERPRINT_LENGTH);
}
