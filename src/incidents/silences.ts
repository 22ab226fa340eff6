import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { SECOND_MS } from '../common/duration';
import { BotError } from '../common/errors';
import { formatCount, formatDuration, formatList, plural } from '../common/format';
import { isGlob } from '../common/names';
import type { SlackContext } from '../dispatch/command';
import { findQueue } from '../dispatch/find-queue';
import { channelMaySee, channelSettings } from '../dispatch/scope';
import { writeArgs } from '../dispatch/words';
import type { QueueRef } from '../model/queue';
import { moreNote } from '../report/more-note';
import type { Block, CommandButton, Report, Span } from '../report/report';
import { plainText } from '../report/text';
import { audit } from '../store/audit';
import { put, remove, type Write } from '../store/store';
import { findIncident, requireColleague } from './clicks';
import { onlyQueueOf } from './life-cycle/incident';
import type { Silence } from './life-cycle/silence';
import { readSilences, silences } from './records';

/** Each is tried on every late queue in every sweep. */
const MOST_SILENCES = 200;
const MOST_LISTED = 15;

type Reach = Pick<Silence, 'target' | 'clusters' | 'vhost' | 'onlyVhosts'>;

export async function addSilence(
  context: SlackContext,
  what: { queue: string } | { incident: string } | QueueRef,
  { duration, reason }: { duration: number; reason?: string },
): Promise<Report> {
  const { bot, caller } = context;
  await requireColleague(context, 'set a silence');
  const reach =
    'name' in what
      ? reachOfQueue(context, what)
      : await ('queue' in what ? reachOfGlob(context, what.queue) : reachOfIncident(context, what.incident));
  const active = await readSilences(bot.store, bot.now());
  const replaced = active.find((other) => reachKey(other) === reachKey(reach));
  if (!replaced && active.length >= MOST_SILENCES) {
    throw new BotError('too-large', `There are ${MOST_SILENCES} silences already. Remove some, or use a wider glob.`);
  }
  const id = replaced?.id ?? randomBytes(4).toString('hex');
  const silence: Silence = { id, ...reach, until: bot.now() + duration * SECOND_MS, userId: caller.userId, reason };
  const summary = `${plainText(describe(silence))} for ${formatDuration(duration)}${reason ? `: ${reason}` : ''}`;
  await bot.store.commit([put(silences, id, silence), ...audits(context, silence, 'set', summary)]);
  return {
    tone: 'info',
    headline: [
      'Silenced ',
      ...describe(silence),
      ` for ${formatDuration(duration)}, until `,
      { time: silence.until },
      '.',
    ],
    blocks: [{ kind: 'note', text: 'No new incident or reminder is posted meanwhile. Recovery is still shown.' }],
    buttons: [removeButton(silence)],
  };
}

function reachOfQueue({ config, caller }: SlackContext, { cluster, vhost, name }: QueueRef): Reach {
  if (!channelMaySee(config, caller.channelId, { cluster, vhost })) {
    throw new BotError('not-allowed', `This channel may not see the queue "${name}".`);
  }
  // A star in a name must not widen the silence, so each special character is matched as any one.
  return { target: { queue: isGlob(name) ? name.replace(/[*\\]/g, '?') : name }, clusters: [cluster], vhost };
}

async function reachOfGlob(context: SlackContext, queue: string): Promise<Reach> {
  const { clusters, vhost, config, caller } = context;
  const { onlyVhosts } = channelSettings(config, caller.channelId);
  const everywhere = { target: { queue }, clusters: clusters.map(({ name }) => name), vhost, onlyVhosts };
  if (isGlob(queue)) return everywhere;
  try {
    return reachOfQueue(context, (await findQueue(context, queue, 'glob')).ref);
  } catch (error) {
    // A mistyped name is refused, but a broker that is down must not stop anyone from silencing.
    if (error instanceof BotError && error.code.startsWith('broker-')) return everywhere;
    throw error;
  }
}

async function reachOfIncident(context: SlackContext, id: string): Promise<Reach> {
  const incident = await findIncident(context, id);
  const queue = onlyQueueOf(incident);
  const target = queue && !isGlob(queue.name) ? { queue: queue.name } : { incident: id };
  const { onlyVhosts } = channelSettings(context.config, context.caller.channelId);
  return { target, clusters: [incident.cluster], ...(queue ? { vhost: queue.vhost } : { onlyVhosts }) };
}

function reachKey({ target, clusters, vhost, onlyVhosts }: Reach): string {
  return JSON.stringify([target, clusters, vhost, onlyVhosts]);
}

export async function removeSilence(context: SlackContext, idOrGlob: string): Promise<Report> {
  await requireColleague(context, 'remove a silence');
  const isNamed = ({ id, target, vhost }: Silence): boolean =>
    id === idOrGlob ||
    ('queue' in target && target.queue === idOrGlob && (context.vhost ?? vhost) === (vhost ?? context.vhost));
  const found = (await visibleSilences(context)).filter((one) => isNamed(one) && mayRemove(context, one));
  const [first] = found;
  if (!first)
    throw new BotError(
      'not-found',
      `There is no silence "${idOrGlob}" to remove here. It may have ended; silence lists them.`,
    );
  const writes = found.flatMap((one) => [
    remove(silences, one.id),
    ...audits(context, one, 'removed', plainText(describe(one))),
  ]);
  await context.bot.store.commit(writes);
  const what =
    found.length > 1
      ? [`${formatCount(found.length)} silences of `, { code: idOrGlob }]
      : ['the silence of ', ...describe(first)];
  return { tone: 'info', headline: ['Removed ', ...what, '. What is still wrong will be reported again.'] };
}

/** A channel with limits sees each silence that covers its queues, but may not end one that covers others too. */
function mayRemove({ config, caller: { channelId } }: SlackContext, silence: Silence): boolean {
  const { onlyVhosts } = channelSettings(config, channelId);
  const hasOwnVhosts = !onlyVhosts || silence.vhost !== undefined || isDeepStrictEqual(silence.onlyVhosts, onlyVhosts);
  return hasOwnVhosts && silence.clusters.every((cluster) => channelMaySee(config, channelId, { cluster }));
}

export async function listSilences(context: SlackContext): Promise<Report> {
  const all = (await visibleSilences(context)).sort((a, b) => a.until - b.until);
  const blocks = all.slice(0, MOST_LISTED).map((silence): Block => {
    const { until, userId, reason } = silence;
    const text = [
      ...describe(silence),
      ' until ',
      { time: until },
      ', by ',
      { mention: userId },
      reason ? `: ${reason}` : '',
    ];
    return { kind: 'text', text, button: removeButton(silence) };
  });
  return {
    tone: 'info',
    headline: all.length > 0 ? `${plural(all.length, 'silence')} in force.` : 'Nothing is silenced.',
    blocks: [...blocks, ...moreNote(all.length - blocks.length, 'that ends later', 'that end later')],
    data: { silences: all },
    // A message in the channel would notify everyone whom it names.
    private: true,
  };
}

export async function visibleSilences({ bot, config, caller, clusters }: SlackContext): Promise<Silence[]> {
  const isHere = (cluster: string, vhost?: string): boolean =>
    clusters.some(({ name }) => name === cluster) && channelMaySee(config, caller.channelId, { cluster, vhost });
  const active = await readSilences(bot.store, bot.now());
  return active.filter((silence) => silence.clusters.some((cluster) => isHere(cluster, silence.vhost)));
}

function describe({ target, clusters, vhost }: Reach): Span[] {
  const what = 'queue' in target ? { code: target.queue } : `incident ${target.incident}`;
  return [what, `${vhost === undefined ? '' : ` in vhost ${vhost}`} on ${formatList(clusters)}`];
}

function removeButton({ id }: Silence): CommandButton {
  return { label: 'Remove silence', verb: 'silence', args: writeArgs(['remove', id], { cluster: '*' }) };
}

function audits(
  { bot, caller }: SlackContext,
  { target, clusters, vhost }: Silence,
  event: string,
  summary: string,
): Write[] {
  const entry = { at: bot.now(), userId: caller.userId, action: 'silence', event, summary, vhost };
  return clusters.map((cluster) => audit({ ...entry, cluster, queue: 'queue' in target ? target.queue : undefined }));
}
