import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND_MS } from '../../common/duration';
import { refusal } from '../../common/errors';
import { formatBytes, formatCount, formatDuration, plural } from '../../common/format';
import { DeadLetter } from '../dead-letters/dead-letter';
import type { Run } from '../guard/action';
import { amqp10Options } from './amqp10-signs';
import { LONGEST_HOLD_MS, MAX_SMALL_HELD } from './held';
import { MAX_REREADS_PER_MESSAGE } from './move-loop';
import type { QueuedMessage } from './mover';
import { type MoveSession, moverOptions, withMover } from './session';
import { refuseUnsafeTail, type SourceInfo } from './source-info';
import { costsOf, missingNotice } from './tally';

/** The most that one read takes in. */
export interface ScanLimits {
  messages: number;
  bytes: number;
  ms: number;
}

/** With the reads before it, the answer still comes within five seconds. */
export const SAMPLE: ScanLimits = { messages: 500, bytes: 32 * 2 ** 20, ms: 2500 };
/** As much as may be held at once. */
export const WHOLE_QUEUE: ScanLimits = { ...MAX_SMALL_HELD, ms: LONGEST_HOLD_MS };

export interface Scanned {
  /** How many were read, of how many. */
  looked: number;
  ready: number;
  /** Of those read: their headers are malformed, so they were not shown to the visitor. */
  unreadable: number;
  /** Of the largest message read, in bytes. */
  largest: number;
  /** `enough`: the visitor said so. `withheld`: the queue gave no more. */
  end: 'all' | 'enough' | 'stopped' | 'withheld' | keyof ScanLimits;
}

export type Visitor = (letter: DeadLetter) => 'enough' | undefined;

/** Until it has shown how large the messages are. */
const FIRST_ROUND = 100;
const LONGEST_REQUEUE_MS = 3 * SECOND_MS;
const COUNT_EVERY_MS = 20;

/**
 * Shows `visit` the messages of a queue, and leaves them all in it: in their places, or at the tail where a delivery
 * limit would count a requeue. It keeps none in memory.
 */
export async function scanQueue(found: SourceInfo, run: Run, limits: ScanLimits, visit: Visitor): Promise<Scanned> {
  const amqp10 = await amqp10Options(found, run.bot);
  // An action may pick messages by what this read saw, so it must see each as a move will.
  const inOwnProtocol = limits === WHOLE_QUEUE;
  // A quorum queue would take back what two connections held in two lots, out of order.
  const purpose = inOwnProtocol && amqp10.isQuorum && amqp10.likelihood === 'likely' ? 'move' : 'look';
  const options = { ...moverOptions(found, run.id, purpose), amqp10, inOwnProtocol, signal: run.signal };
  return withMover(options, async (session) => {
    refuseUnsafeTail(found, session.ready, purpose);
    const { mover } = session;
    // By the tail, a read that stops halfway leaves the queue in another order, which is worse than a late answer.
    const ms = options.keeps === 'at-tail' ? WHOLE_QUEUE.ms : limits.ms;
    const scanned = await readRounds(session, found, run, { ...limits, ms }, visit);
    await mover.releaseHeld();
    if (!mover.failure) {
      if (limits === WHOLE_QUEUE) await untilRequeued(session, found.source.name, run);
      return scanned;
    }
    const { failure, tally } = mover;
    const recount = await session.recountAfterCut();
    const interrupted = `The read was interrupted after ${plural(scanned.looked, 'message')}: ${failure}.${missingNotice(tally, recount)}`;
    throw refusal([interrupted, ...costsOf(tally), ...(recount ? [recount.sentence] : [])].join(' '));
  });
}

async function readRounds(
  { mover, ready }: MoveSession,
  { source, topology }: SourceInfo,
  run: Run,
  limits: ScanLimits,
  visit: Visitor,
): Promise<Scanned> {
  const endAt = run.bot.now() + limits.ms;
  const wanted = Math.min(ready, limits.messages);
  let [bytes, largest, isEnough] = [0, 0, false];
  const decide = (message: QueuedMessage): 'only-looking' => {
    bytes += message.body.length;
    largest = Math.max(largest, message.body.length);
    isEnough ||= visit(new DeadLetter(message, source.name, topology)) === 'enough';
    return 'only-looking';
  };
  const ending = (): Scanned['end'] | undefined => {
    if (isEnough) return 'enough';
    if (mover.looked >= wanted) return wanted < ready ? 'messages' : 'all';
    if (!run.mayGoOn()) return 'stopped';
    if (bytes >= limits.bytes) return 'bytes';
    if (run.bot.now() > endAt) return 'ms';
    return mover.failure || mover.seenAgain > MAX_REREADS_PER_MESSAGE * wanted ? 'withheld' : undefined;
  };
  let end = ending();
  while (!end) {
    const most = Math.min(wanted - mover.looked, Math.max(FIRST_ROUND, mover.looked * 4));
    end = (await mover.round(most, { decide })) === 0 ? 'withheld' : ending();
    run.progress({ done: mover.looked, total: wanted });
  }
  await mover.settle();
  return { looked: mover.looked, ready, largest, unreadable: mover.tally.stayed.get('unreadable') ?? 0, end };
}

/** The broker takes a moment to requeue many, and the next command would count too few. */
async function untilRequeued({ depthReader, ready }: MoveSession, queue: string, { bot }: Run): Promise<void> {
  for (const endAt = bot.now() + LONGEST_REQUEUE_MS; bot.now() < endAt; await sleep(COUNT_EVERY_MS)) {
    const level = await depthReader.read(queue).catch(() => undefined);
    if (!level || level.ready >= ready) return;
  }
}

/** A sentence on what a read of the whole queue left out. Undefined when it left out nothing that was wanted. */
export function whatWasNotRead({ looked, ready, end }: Scanned): string | undefined {
  if (end === 'all' || end === 'enough') return undefined;
  const why = {
    messages: `one read takes in at most ${formatCount(WHOLE_QUEUE.messages)}`,
    bytes: `one read takes in at most ${formatBytes(WHOLE_QUEUE.bytes)}`,
    ms: `one read lasts at most ${formatDuration(WHOLE_QUEUE.ms / SECOND_MS)}`,
    stopped: 'the read was stopped',
    withheld: 'they expired, someone else took them, or higher priorities kept them back',
  }[end];
  return `The last ${formatCount(ready - looked)} of ${formatCount(ready)} were not read: ${why}.`;
}
