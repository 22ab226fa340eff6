import { randomUUID } from 'node:crypto';
import type { ChannelModel } from 'amqplib';
import { hasCode } from '../common/errors';
import { formatList } from '../common/format';
import { amqpLogin, closeAmqp, connectAmqp, replyCodeOf } from '../rabbitmq/amqp/connect';
import type { Cluster } from '../rabbitmq/cluster';
import type { ListItem } from '../report/report';
import { failed, failedWith, passed, warned } from './checkup';

/** Each costs the broker a connection. */
const MOST_VHOSTS_TRIED = 10;
const NOT_FOUND = 404;

export async function checkAmqp(cluster: Cluster, vhosts: string[], hasActions: boolean): Promise<ListItem[]> {
  if (!cluster.settings.amqpUrl) {
    const fix = `Set clusters.${cluster.name}.amqpUrl, or RABBITMQ_AMQP_URL.`;
    return hasActions ? [failed('Actions are on, and there is no AMQP address for them.', fix)] : [];
  }
  const tried = vhosts.slice(0, MOST_VHOSTS_TRIED);
  try {
    const allowed = await Promise.all(tried.map((vhost) => mayRead(cluster, vhost)));
    const { username } = amqpLogin(cluster);
    const refused = tried.filter((_vhost, index) => !allowed[index]);
    const login = `AMQP takes the login ${username}`;
    if (refused.length === 0) return [passed(`${login}, which may read queues in ${formatList(tried)}.`)];
    if (!hasActions) return [passed(`${login}.`)];
    const fix =
      'A replay needs read on its dead-letter queue and write on amq.default. To allow it for any queue: ' +
      `rabbitmqctl set_permissions -p <vhost> ${username} "^$" "^amq\\.default$" ".*"`;
    return [warned(`${login}, which may not read every queue in ${formatList(refused)}.`, fix)];
  } catch (error) {
    return [failedWith(error)];
  }
}

async function mayRead(cluster: Cluster, vhost: string): Promise<boolean> {
  let connection: ChannelModel | undefined;
  try {
    connection = await connectAmqp(cluster, vhost, 'doctor');
    const channel = await connection.createChannel();
    channel.on('error', () => {});
    // The broker checks the permission before it looks for the queue, so one that does not exist tells without touching.
    return (await channel.get(`rmq-bot.doctor.${randomUUID()}`).catch(replyCodeOf)) === NOT_FOUND;
  } catch (error) {
    if (hasCode(error, 'broker-forbidden')) return false;
    throw error;
  } finally {
    if (connection) await closeAmqp(connection);
  }
}
