import { z } from 'zod';
import { refusal } from '../../common/errors';
import { formatCount, plural } from '../../common/format';
import type { SlackContext } from '../../dispatch/command';
import { type FoundQueue, findQueue, queueButton } from '../../dispatch/find-queue';
import { placeOf } from '../../dispatch/places';
import type { QueueRef } from '../../model/queue';
import { type Level, withGauge } from '../../rabbitmq/amqp/gauge';
import type { Cluster } from '../../rabbitmq/cluster';
import { readQueue } from '../../rabbitmq/queues';
import type { Block, Button, Report } from '../../report/report';
import { type Action, guardedOptions, UNTOUCHED } from '../guard/action';
import { requireRequester, settingsFor } from '../guard/authorise';
import { withChannel } from '../guard/channel';
import { isEnabled } from '../guard/rules';

/** A queue that needs purging is often still filling. Past this much, it is no longer the queue that was approved. */
const MOST_GROWTH = 2;

export const purgeArguments = z.object({
  queue: z.string().describe('The queue to empty.'),
  confirm: z.string().optional().describe("The queue's name again, typed by hand."),
  ...guardedOptions,
});

type Arguments = z.output<typeof purgeArguments>;

const details = z.object({ vhost: z.string(), name: z.string(), most: z.number() });

export const purgeAction: Action<Arguments, z.output<typeof details>, FoundQueue> = {
  name: 'purge',
  details,
  ifInterrupted: 'A purge is one step, so the queue was either emptied or left alone. Look at its status.',
  locate: ({ queue }, context) => findQueue(context, queue),

  async plan(args, { cluster, ref }, context) {
    if (args.confirm !== ref.name && !args['dry-run']) {
      throw refusal(`Nothing was planned: you typed "${args.confirm}", and the queue is named "${ref.name}".`);
    }
    const { ready, consumers } = await readPurgeable(cluster, ref);
    const most = ready * MOST_GROWTH;
    const late = `Messages that arrive before it runs are deleted too. It is refused if there are more than ${formatCount(most)} by then.`;
    const working = `${plural(consumers, 'consumer')} on it may yet work through these. Messages that they hold unacked stay.`;
    const blocks: Block[] = [
      { kind: 'text', tone: 'warning', text: 'This cannot be undone. Purged messages are not dead-lettered.' },
      ...(consumers > 0 ? [{ kind: 'text' as const, text: working }] : []),
      { kind: 'text', text: late },
    ];
    return {
      details: { vhost: ref.vhost, name: ref.name, most },
      summary: `purge ${ref.name}, deleting its ${plural(ready, 'ready message')} for good`,
      report: { tone: 'warning', blocks, buttons: parkInstead(context, ref) },
      again: queueButton('Purge', 'purge', ref),
    };
  },

  async check({ vhost, name, most }, { cluster }) {
    const { ready } = await readPurgeable(cluster, { cluster: cluster.name, vhost, name });
    if (ready <= most) return;
    throw refusal(
      `${name} has grown to ${plural(ready, 'message')}, past the ${formatCount(most)} that the plan allowed.`,
    );
  },

  run: ({ vhost, name }, run) =>
    withChannel(run, vhost, async (channel) => {
      if (!run.mayGoOn()) return UNTOUCHED;
      const { messageCount } = await channel.purgeQueue(name);
      const buttons = [queueButton('Status', 'status', { cluster: run.cluster.name, vhost, name })];
      const headline = `Purged ${name}: ${plural(messageCount, 'message')} deleted.`;
      return { state: 'done', report: { tone: 'ok', headline, buttons } };
    }),
};

/** The first step of a purge: no plan is made until the name has been typed. */
export async function askForName({ queue }: Arguments, context: SlackContext): Promise<Report> {
  await requireRequester(context, 'purge', queue);
  const found = await findQueue(context, queue);
  await requireRequester(context, 'purge', found);
  const { cluster, ref } = found;
  const { ready } = await readPurgeable(cluster, ref);
  const park = parkInstead(context, ref);
  const keep = park.length > 0 ? 'Parking' : 'Parking, once the config enables it,';
  const input = { label: "Type the queue's name", option: 'confirm' };
  return {
    tone: 'warning',
    headline: `Purging ${ref.name} (${placeOf(context, ref)}) would delete ${plural(ready, 'message')} for good.`,
    blocks: [
      { kind: 'text', text: `${keep} empties the queue too, and keeps the messages.` },
      { kind: 'text', text: ['To go on, type its name: press Purge, or add ', { code: 'confirm=<name>' }, '.'] },
    ],
    buttons: [...park, { ...queueButton('Purge…', 'purge', ref), style: 'danger', input }],
    private: true,
  };
}

function parkInstead({ config }: SlackContext, ref: QueueRef): Button[] {
  return isEnabled(settingsFor(config, 'purge'), 'park') ? [queueButton('Park instead', 'park', ref)] : [];
}

async function readPurgeable(cluster: Cluster, ref: QueueRef): Promise<Level> {
  const queue = await readQueue(cluster, ref);
  if (queue?.type === 'stream')
    throw refusal(`${ref.name} is a stream, which cannot be purged. Shorten its retention.`);
  if (queue?.exclusive) throw refusal(`${ref.name} is exclusive: only the connection that owns it can purge it.`);
  const level = queue && (await withGauge(cluster, ref.vhost, (gauge) => gauge.read(ref.name)));
  if (!level) throw refusal(`The queue ${ref.name} is gone.`);
  if (level.ready === 0) throw refusal(`${ref.name} has no ready messages, and a purge leaves unacked ones alone.`);
  return level;
}
