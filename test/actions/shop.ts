import type { Channel, ChannelModel } from 'amqplib';
import { approveCommand } from '../../commands/approve';
import type { Plan } from '../../src/actions/guard/plan';
import { endingReport } from '../../src/actions/guard/plan-report';
import type { Command } from '../../src/dispatch/command';
import { renderTerminal } from '../../src/report/terminal';
import type { NewUser } from '../support/broker-access';
import { type Answered, askInSlack, configFor, testBot } from '../support/context';
import { sharedBroker } from '../support/shared';
import { temporaryStore } from '../support/store';
import { planIdOf, planWhen } from './records';

export interface Shop {
  vhost: string;
  connection: ChannelModel;
  channel: Channel;
  ask(text: string): Promise<Answered>;
  /** Approves the plan, and waits for it to end. */
  approve(planned: Answered): Promise<Plan & { text: string }>;
  ready(queue: string): Promise<number>;
}

/** A vhost, and a bot that has one action turned on and only these rights on the broker. */
export async function inShop(
  command: Command,
  rights: Omit<NewUser, 'vhosts'>,
  play: (shop: Shop) => Promise<void>,
): Promise<void> {
  const broker = sharedBroker();
  const vhost = await broker.createVhost(command.name);
  const [user, connection, store] = await Promise.all([
    broker.createUser({ ...rights, vhosts: [vhost] }),
    broker.connect(vhost),
    temporaryStore(),
  ]);
  try {
    const channel = await connection.createChannel();
    const actions = { requesters: 'U0ADA', approvers: 'U0BOB', enable: [command.name, 'park'] };
    const bot = testBot(
      configFor(user.url, { actions, channels: { '*': { vhost } } }, { amqpUrl: user.amqpUrl() }),
      store,
    );
    await play({
      vhost,
      connection,
      channel,
      ask: (text) => askInSlack(bot, 'U0ADA', `${text} timeout=30s`, [command]),
      approve: async (planned) => {
        const id = planIdOf(planned);
        const { json, text } = await askInSlack(bot, 'U0BOB', `approve ${id}`, [approveCommand]);
        if (json.error) throw new Error(text);
        const plan = await planWhen(store, id, ({ state }) => state !== 'running');
        return { ...plan, text: renderTerminal(endingReport(plan), '/rmq') };
      },
      ready: async (queue) => (await channel.checkQueue(queue)).messageCount,
    });
  } finally {
    await broker.deleteVhost(vhost);
    await Promise.all([broker.api('DELETE', ['users', user.username]), store.close()]);
  }
}
