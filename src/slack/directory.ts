import type { Logger } from 'pino';
import { MINUTE_MS, SECOND_MS } from '../common/duration';
import { BotError } from '../common/errors';
import type { Directory, Person } from '../runtime/bot';
import type { SlackApi } from './api';
import { failureOf, remedyFor } from './failures';

/** How long someone who has left a group keeps its rights. Slack allows about 20 such calls a minute. */
const FRESH_MS = 30 * SECOND_MS;
/** While Slack cannot answer, a list this old is better than locking out whoever is on call. */
const USABLE_MS = 10 * MINUTE_MS;

export async function isOfOwnOrganisation(api: SlackApi, person: Person): Promise<boolean> {
  const { teamId = person.teamId, enterpriseId } = await api.identity().catch((error) => {
    throw cannotCheck('who you are', failureOf(error).code);
  });
  return person.teamId === teamId || person.teamId === enterpriseId;
}

export function slackDirectory(api: SlackApi, log: Logger, now: () => number = Date.now): Directory {
  const groups = new Map<string, { members: string[]; at: number }>();
  /** One click asks about a group several times at once, and the Home tab does so for every open plan. */
  const underWay = new Map<string, Promise<string[]>>();

  async function membersOf(group: string): Promise<string[]> {
    const cached = groups.get(group);
    if (cached && now() - cached.at < FRESH_MS) return cached.members;
    const reading = underWay.get(group) ?? readMembers(group).finally(() => underWay.delete(group));
    underWay.set(group, reading);
    return reading;
  }

  async function readMembers(group: string): Promise<string[]> {
    const cached = groups.get(group);
    try {
      const { users: members = [] } = await api.client.usergroups.users.list({ usergroup: group });
      groups.set(group, { members, at: now() });
      return members;
    } catch (error) {
      const { kind, code } = failureOf(error);
      if (kind === 'refused') {
        log.error({ group, code }, `A user group cannot be read, so it allows nobody. ${remedyFor(code)}`);
        groups.set(group, { members: [], at: now() });
        return [];
      }
      if (cached && now() - cached.at < USABLE_MS) return cached.members;
      throw cannotCheck(`who is in the user group ${group}`, code);
    }
  }

  return {
    async isAmong(person: Person, ids: readonly string[]): Promise<boolean> {
      if (!(await isOfOwnOrganisation(api, person))) return false;
      if (ids.includes(person.userId)) return true;
      const lists = await Promise.allSettled(ids.filter((id) => id.startsWith('S')).map(membersOf));
      if (lists.some((list) => list.status === 'fulfilled' && list.value.includes(person.userId))) return true;
      const unread = lists.find((list) => list.status === 'rejected');
      if (unread) throw unread.reason;
      return false;
    },
  };
}

function cannotCheck(what: string, code: string): BotError {
  return new BotError('slack-refused', `Slack did not say ${what} (${code}), so nothing was done. Try again.`);
}
