import type { OutgoingMessage } from '../../store/outbox';
import type { Call } from './pace';
import type { Delivery } from './records';

/** All that waits for one Slack message. */
export interface Job {
  /** The newest report, with the thread, urgency and attachment that any of the entries gave. */
  message: OutgoingMessage;
  /** Its entries in the outbox, oldest first. */
  entries: string[];
  delivery: Delivery | undefined;
  isSending?: boolean;
}

export function merged(earlier: OutgoingMessage, later: OutgoingMessage): OutgoingMessage {
  return {
    ...later,
    report: { ...later.report, attachment: later.report.attachment ?? earlier.report.attachment },
    thread: later.thread ?? earlier.thread,
    about: later.about ?? earlier.about,
    broadcast: later.broadcast ?? earlier.broadcast,
    urgent: later.urgent || earlier.urgent,
  };
}

export function callOf({ message, delivery }: Job): Call {
  return delivery?.ts ? { channel: delivery.channel, isEdit: true } : { channel: message.channel, isEdit: false };
}

/**
 * The jobs in the order in which to try them: the urgent, then the oldest.
 * A reply in a thread is left out until the message that starts the thread has been posted.
 */
export function inTurn(jobs: ReadonlyMap<string, Job>): Job[] {
  const awaitsParent = ({ message: { thread, key } }: Job): boolean => {
    const parent = thread && 'key' in thread && thread.key !== key ? jobs.get(thread.key) : undefined;
    return parent !== undefined && !callOf(parent).isEdit;
  };
  const ready = [...jobs.values()].filter((job) => !awaitsParent(job));
  return [...ready.filter(({ message }) => message.urgent), ...ready.filter(({ message }) => !message.urgent)];
}
