import { BotError, type Choice } from '../common/errors';
import { formatList } from '../common/format';
import type { QueueRef } from '../model/queue';
import type { Scope } from './scope';

type Place = Pick<QueueRef, 'cluster' | 'vhost'>;

export const MOST_CHOICES = 5;

/** As briefly as the scope allows: `vhost shop`, or `vhost shop on prod`. */
export function placeOf({ clusters }: Scope, { cluster, vhost }: Place): string {
  return clusters.length > 1 ? `vhost ${vhost} on ${cluster}` : `vhost ${vhost}`;
}

/** To follow a name that was not found. Empty when no vhost was asked for. */
export function inAskedVhost({ vhost }: Scope): string {
  return vhost === undefined ? '' : ` in the vhost "${vhost}"`;
}

/** `what` opens the sentence: `There is a queue "orders"`. */
export function ambiguousPlace(scope: Scope, what: string, places: Place[]): BotError {
  const choices = places.map(
    ({ cluster, vhost }): Choice => ({ label: placeOf(scope, { cluster, vhost }), change: { cluster, vhost } }),
  );
  const option = new Set(places.map(({ cluster }) => cluster)).size > 1 ? 'cluster= and vhost=' : 'vhost=';
  const labels = formatList(choices.map(({ label }) => label));
  return new BotError('ambiguous', `${what} in ${labels}. Add ${option}.`, choices.slice(0, MOST_CHOICES));
}
