import { unescape as unescapePercent } from 'node:querystring';
import type { Properties } from '../../rabbitmq/amqp/properties';

/** A framework that moves failed messages to an error queue itself, and writes why in headers of its own. */
export interface Framework {
  name: string;
  /** Any one of these shows that it did. */
  signs: string[];
  /** The queue that the message failed in, or how it was published. */
  origin(properties: Properties): string | { exchange: string; routingKey: string } | undefined;
  /** The first of each that is there. */
  exceptionType: string[];
  exceptionMessage: string[];
  reason?: string;
  failedAt?: string;
  retryCounters: string[];
}

const FRAMEWORKS: Framework[] = [
  {
    name: 'MassTransit',
    signs: ['MT-Fault-InputAddress', 'MT-Fault-ExceptionType', 'MT-Fault-Message', 'MT-Reason'],
    origin: (properties) => queueInUri(properties.headerText('MT-Fault-InputAddress')),
    exceptionType: ['MT-Fault-ExceptionType'],
    exceptionMessage: ['MT-Fault-Message'],
    reason: 'MT-Reason',
    failedAt: 'MT-Fault-Timestamp',
    retryCounters: ['MT-Fault-RetryCount', 'MT-Redelivery-Count'],
  },
  {
    name: 'NServiceBus',
    signs: ['NServiceBus.FailedQ'],
    origin: (properties) => properties.headerText('NServiceBus.FailedQ'),
    exceptionType: ['NServiceBus.ExceptionInfo.ExceptionType'],
    exceptionMessage: ['NServiceBus.ExceptionInfo.Message'],
    failedAt: 'NServiceBus.TimeOfFailure',
    retryCounters: ['NServiceBus.Retries', 'NServiceBus.FLRetries'],
  },
  {
    name: 'Rebus',
    signs: ['rbs2-source-queue'],
    origin: (properties) => properties.headerText('rbs2-source-queue'),
    exceptionType: [],
    exceptionMessage: ['rbs2-error-details'],
    retryCounters: ['rbs2-delivery-count'],
  },
  {
    name: 'Spring AMQP',
    signs: ['x-original-routingKey', 'x-original-exchange', 'x-exception-message'],
    origin: (properties) => {
      const routingKey = properties.headerText('x-original-routingKey');
      const exchange = properties.headerText('x-original-exchange') ?? '';
      return routingKey === undefined ? undefined : { exchange, routingKey };
    },
    exceptionType: [],
    exceptionMessage: ['x-exception-message'],
    retryCounters: ['retry-count'],
  },
  {
    name: 'Wolverine',
    signs: ['original-destination', 'exception-type'],
    origin: (properties) => {
      const uri = properties.headerText('original-destination');
      return uri?.includes('://queue/') && properties.header('x-death') === undefined ? queueInUri(uri) : undefined;
    },
    exceptionType: ['exception-type'],
    exceptionMessage: ['exception-message'],
    retryCounters: ['attempts'],
  },
];

const BY_SIGN = new Map(FRAMEWORKS.flatMap((framework) => framework.signs.map((sign) => [sign, framework] as const)));

export function frameworkOf(properties: Properties): Framework | undefined {
  const sign = properties.headerNames().find((name) => BY_SIGN.has(name));
  return sign === undefined ? undefined : BY_SIGN.get(sign);
}

/** `rabbitmq://host/vhost/orders?durable=true`, `rabbitmq://queue/orders` or `queue:orders`. */
function queueInUri(uri: string | undefined): string | undefined {
  const path = uri?.split('?')[0]?.replace(/^(queue|exchange):/, '');
  const name = path?.slice(path.lastIndexOf('/') + 1);
  return name ? unescapePercent(name) : undefined;
}

/** MassTransit names its error queues after the work queue. */
export function workQueueByName(errorQueue: string): string | undefined {
  return /^(.+)_(?:error|skipped)$/.exec(errorQueue)?.[1];
}

/** EasyNetQ and Sneakers put the failed message inside one of their own. */
export function isWrapped(properties: Properties, body: Buffer, queue: string): boolean {
  if (properties.text('type')?.startsWith('EasyNetQ.SystemMessages.Error')) return true;
  if (queue === 'EasyNetQ_Default_Error_Queue') return true;
  if (!queue.endsWith('-error')) return false;
  const isEnvelope = body.includes('"num_attempts"') && body.includes('"payload"');
  return isEnvelope || properties.header('retry_info') !== undefined;
}
