import type { Check } from '../check';
import { diskAlarm } from './alarms/disk';
import { flowControl } from './alarms/flow-control';
import { memoryAlarm } from './alarms/memory';
import { autoAck } from './consumers/auto-ack';
import { flapping } from './consumers/flapping';
import { nearTimeout } from './consumers/near-timeout';
import { redeliveryLoop } from './consumers/redelivery-loop';
import { rejecting } from './consumers/rejecting';
import { stalled } from './consumers/stalled';
import { tooSlow } from './consumers/too-slow';
import { diskFilling } from './node/disk-filling';
import { diskLatency } from './node/disk-latency';
import { nodeDown } from './node/down';
import { fileDescriptors } from './node/file-descriptors';
import { memoryPressure } from './node/memory-pressure';
import { partition } from './node/partition';
import { runQueue } from './node/run-queue';
import { unresponsive } from './node/unresponsive';
import { hoarding } from './prefetch/hoarding';
import { sharedChannel } from './prefetch/shared-channel';
import { tooLow } from './prefetch/too-low';
import { unlimited } from './prefetch/unlimited';
import { connectionChurn } from './publishers/connection-churn';
import { noConfirms } from './publishers/no-confirms';
import { silent } from './publishers/silent';
import { surge } from './publishers/surge';
import { transactions } from './publishers/transactions';
import { unconfirmed } from './publishers/unconfirmed';
import { unroutable } from './publishers/unroutable';
import { atLengthLimit } from './queue/at-length-limit';
import { deadLettersGrowing } from './queue/dead-letters-growing';
import { deadLettersStuck } from './queue/dead-letters-stuck';
import { expiring } from './queue/expiring';
import { noConsumers } from './queue/no-consumers';
import { retrying } from './queue/retrying';
import { unavailable } from './queue/unavailable';
import { grew } from './size/grew';
import { largeMessages } from './size/large-messages';
import { topologyChecks } from './topology/list';

/** In the order in which they are asked. Among causes that none outranks, the first is the verdict. */
export const checks: readonly Check[] = [
  memoryAlarm,
  diskAlarm,
  flowControl,
  unavailable,
  noConsumers,
  atLengthLimit,
  expiring,
  deadLettersStuck,
  retrying,
  deadLettersGrowing,
  stalled,
  tooSlow,
  redeliveryLoop,
  flapping,
  rejecting,
  autoAck,
  nearTimeout,
  hoarding,
  sharedChannel,
  tooLow,
  unlimited,
  surge,
  unroutable,
  silent,
  unconfirmed,
  transactions,
  noConfirms,
  connectionChurn,
  nodeDown,
  partition,
  unresponsive,
  memoryPressure,
  diskFilling,
  diskLatency,
  fileDescriptors,
  runQueue,
  largeMessages,
  grew,
  ...topologyChecks,
];
