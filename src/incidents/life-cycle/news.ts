import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../common/duration';
import { plural } from '../../common/format';
import { highest, type Incident, isTroubled } from './incident';
import { told } from './timeline';
import type { Transition } from './transitions';

const LEAST_BETWEEN_JOIN_NOTICES_MS = MINUTE_MS;
/** An incident escalates each time its age grows by this factor, but no more often than every ten minutes. */
const MUCH_LATER = 4;
const LEAST_BETWEEN_ESCALATIONS_MS = 10 * MINUTE_MS;
const SLOWEST_REMINDER_MS = 4 * HOUR_MS;

/** The one thing, if any, that the thread should hear. Whatever else is news waits for the next sweep. */
export function news(incident: Incident, now: number): Transition | undefined {
  const { members, told: last } = incident;
  const quietMs = now - last.at;
  const newcomers = members.filter((member) => member.isNew && isTroubled(member));
  if (newcomers.length > 0 && quietMs >= LEAST_BETWEEN_JOIN_NOTICES_MS) {
    const [lead, ...others] = members;
    const announced: Incident = { ...incident, members: [lead, ...others.map(({ isNew, ...member }) => member)] };
    const text = `${plural(newcomers.length, 'more queue')} joined`;
    return { incident: told(announced, text, now), reason: 'joined', members: newcomers };
  }
  const discarding = members.filter(({ state }) => state === 'discarding');
  if (discarding.length > 0 && !last.topics.includes('discarding')) {
    const next = told(incident, 'Messages leave without being done', now, 'discarding');
    return { incident: next, reason: 'discarding', members: discarding };
  }
  // One that was gone from the start has no peak age, and the first message has said so already.
  const lost = members.filter(({ state, peakAge }) => state === 'gone' && peakAge !== null);
  if (lost.length > 0 && !last.topics.includes('lost')) {
    return { incident: told(incident, 'A late queue disappeared', now, 'lost'), reason: 'lost', members: lost };
  }
  if (incident.severity === 'warning' || !members.some(isTroubled)) return undefined;
  const age = highest(members.filter(isTroubled).map((member) => member.age));
  if (age && last.age && age >= last.age * MUCH_LATER && quietMs >= LEAST_BETWEEN_ESCALATIONS_MS) {
    const next = told({ ...incident, told: { ...last, age } }, 'Escalated: much later than before', now);
    return { incident: next, reason: 'much-later' };
  }
  // Each reminder waits as long as the incident had lasted at the one before, so an ignored one goes quiet.
  const remindAfterMs = Math.max(
    incident.remindEvery * SECOND_MS,
    Math.min(last.at - incident.openedAt, SLOWEST_REMINDER_MS),
  );
  if (!incident.acknowledged && incident.remindEvery > 0 && quietMs >= remindAfterMs) {
    return { incident: { ...incident, told: { ...last, at: now } }, reason: 'reminder' };
  }
  return undefined;
}
