import { BotError, refusal } from '../../common/errors';
import type { SlackContext } from '../../dispatch/command';
import { auditingRefusal } from '../../dispatch/refusals';
import type { Report } from '../../report/report';
import { plainText } from '../../report/text';
import { audit } from '../../store/audit';
import type { Lease } from '../../store/store';
import type { Outcome, Place, Run } from './action';
import { requireRequester } from './authorise';
import { whileHolding } from './locks';
import { targetOf } from './plan';
import { newId } from './request';
import { siteOf } from './site';

export interface Look {
  name: 'dlq' | 'inspect';
  place: Place;
  /** Such as `read up to 500 messages of orders.dlq`. */
  summary: string;
}

/** For reading messages, which needs no approver: it is authorised, alone on the queue, and audited before and after. */
export async function actAtOnce(
  { name: action, place, summary }: Look,
  context: SlackContext,
  work: (run: Run) => Promise<Outcome>,
): Promise<Report> {
  const { bot, caller } = context;
  const target = targetOf(place);
  const planId = newId();

  async function record(event: string, text: string, lease?: Lease): Promise<void> {
    const entry = { at: bot.now(), userId: caller.userId, action, event, summary: text, ...target, planId };
    if ((await bot.store.commit([audit(entry)], lease)) === 'committed') return;
    throw refusal('This replica lost its hold on the queue, and read nothing. Try again.');
  }

  // By now the messages have been read, and the asker should hear of that even if the store is gone.
  function recordEnd(event: string, text: string): Promise<void> {
    return record(event, text).catch((err: unknown) => bot.log.warn({ err, planId, event }, 'An end was not audited'));
  }

  await requireRequester(context, action, place);
  return auditingRefusal(context, action, target, () =>
    whileHolding(bot, place, async (holding) => {
      await record('started', summary, holding.lease);
      const run: Run = {
        ...siteOf(bot, target.cluster, planId),
        signal: holding.signal,
        mayGoOn: () => holding.mayGoOn(),
        waitWhilePaused: async () => holding.mayGoOn(),
        progress: () => undefined,
      };
      try {
        const { state, report } = await work(run);
        await recordEnd(state === 'done' ? 'finished' : state, plainText(report.headline));
        return report;
      } catch (error) {
        await recordEnd('failed', error instanceof BotError ? error.message : 'The bot hit a bug.');
        throw error;
      }
    }),
  );
}
