import type { Clock } from '../common/clock';
import { HOUR_MS, SECOND_MS } from '../common/duration';
import type { NotifySettings } from '../config/notify';
import { notifierFor } from './list';
import type { PageEvent } from './notifier';
import { fingerprint } from './page';

const RETRY_MS = 30 * SECOND_MS;
/** An address is often taken out of the config because it is gone. */
export const TRY_FORMER_FOR_MS = HOUR_MS;

/** A new secret for the same webhook is no new address, nor is one more Alertmanager, which learns from the repeats. */
export function addressOf(settings: NotifySettings): string {
  if (settings.type === 'alertmanager') return settings.type;
  return fingerprint([settings.url, settings.type === 'pagerduty' && settings.routingKey]);
}

/** Ends pages at the addresses that a destination had when it took them. Their settings hold secrets, so none is stored. */
export class FormerAddresses {
  private readonly settings = new Map<string, NotifySettings>();
  private owed: { address: string; end: PageEvent; since: number; retryAt: number }[] = [];

  constructor(private readonly now: Clock) {}

  remember(settings: NotifySettings): void {
    this.settings.set(addressOf(settings), settings);
  }

  /** An end that is still owed when its page is triggered again waits for the next, since a former address can lead to the same service. */
  follow(event: PageEvent, addresses: string[]): void {
    const unsent = this.owed.filter(({ end }) => end.page.key === event.page.key);
    if (event.type !== 'resolved') {
      for (const one of unsent) one.retryAt = Number.POSITIVE_INFINITY;
      return;
    }
    this.owed = this.owed.filter((one) => !unsent.includes(one));
    for (const address of new Set([...addresses, ...unsent.map((one) => one.address)]))
      this.owed.push({ address, end: event, since: this.now(), retryAt: 0 });
  }

  /** One at a time, so that a dead address holds up the present one's pages for one try at the most. */
  async sendNextEnd(): Promise<void> {
    const next = this.owed.find(({ retryAt }) => retryAt <= this.now());
    if (!next) return;
    const settings = this.settings.get(next.address);
    const result = settings && (await notifierFor(settings, this.now).send(next.end));
    const isWorthRetrying = result?.ok === false && result.retry && this.now() - next.since < TRY_FORMER_FOR_MS;
    if (!isWorthRetrying) this.owed = this.owed.filter((one) => one !== next);
    else
      for (const one of this.owed)
        if (one.address === next.address) one.retryAt = Math.max(one.retryAt, this.now() + RETRY_MS);
  }
}
