/** Fewer could be poison messages that will never pass, which are no reason to hold up the rest. */
const FEWEST = 3;
/** A consumer that breaks late in a long run must not be excused by all that went well before. */
const RECENT_MS = 10_000;

export interface Tick {
  at: number;
  /** Totals so far: messages replayed, and arrivals in the queues where failures end up. */
  sent: number;
  arrived: number;
}

/**
 * Tells bounces by counting, since a bounce waits at the tail of the queue and reading up to it could cost messages.
 * Dead letters that were arriving anyway, and their chance variation, are left out.
 */
export class Bounces {
  private readonly recent: Tick[];
  private latest: Tick;

  constructor(
    private readonly start: Tick,
    private readonly usualPerSecond: number,
    private readonly threshold: number,
  ) {
    this.recent = [start];
    this.latest = start;
  }

  record(tick: Tick): void {
    this.latest = tick;
    this.recent.push(tick);
    while ((this.recent[1]?.at ?? tick.at) < tick.at - RECENT_MS) this.recent.shift();
  }

  get count(): number {
    return this.since(this.start);
  }

  get areTooMany(): boolean {
    return [this.start, this.recent[0] ?? this.start].some((from) =>
      this.isTooMany(this.since(from), this.latest.sent - from.sent),
    );
  }

  /** So many others arrive that all of these could bounce unnoticed. */
  get areHidden(): boolean {
    return this.usualSince(this.start) + FEWEST > Math.max(FEWEST, this.latest.sent);
  }

  isTooMany(failures: number, of: number): boolean {
    return failures >= FEWEST && failures > this.threshold * of;
  }

  private since(from: Tick): number {
    const unusual = Math.round(this.latest.arrived - from.arrived - this.usualSince(from));
    return Math.max(0, Math.min(this.latest.sent, unusual));
  }

  private usualSince({ at }: Tick): number {
    const expected = (this.usualPerSecond * (this.latest.at - at)) / 1000;
    return expected + 3 * Math.sqrt(expected);
  }
}
