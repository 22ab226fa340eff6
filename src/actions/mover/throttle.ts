import { TICK_MS } from './drive';

const BURST_SECONDS = 0.3;
const WORTH_A_ROUND = 500;

/** A steady rate, with no more than a fraction of a second's worth at once. */
export class Throttle {
  private earned = 1;
  private at = Date.now();
  private spent = 0;

  /** `sent` is the total so far. */
  allow(perSecond: number, sent: number): number {
    const now = Date.now();
    const gained = (perSecond * (now - this.at)) / 1000;
    this.earned = Math.min(this.earned - (sent - this.spent) + gained, Math.max(1, perSecond * BURST_SECONDS));
    [this.at, this.spent] = [now, sent];
    // Each round costs the broker a consumer, so a tick's worth is saved up first.
    return this.earned >= Math.min((perSecond * TICK_MS) / 1000, WORTH_A_ROUND) ? Math.floor(this.earned) : 0;
  }
}
