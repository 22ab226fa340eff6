import type { Args } from './web-api';

export interface Fault {
  /** A Web API method, `response_url`, or `*` for all of them. */
  method: string;
  /**
   * `500-after` and `timeout-after` do the work first, which leaves the caller unsure. `reset` closes the connection.
   * `{ error }` answers with that Slack error code.
   */
  with: '429' | '500' | '500-after' | 'timeout' | 'timeout-after' | 'reset' | { error: string };
  /** How many calls fail. The default is 1; `Infinity` lasts until `mend()`. */
  times?: number;
  /** Only the calls that this accepts fail. */
  when?: (args: Args) => boolean;
  retryAfterSeconds?: number;
}

export function takeFault(faults: Fault[], method: string, args: Args): Fault | undefined {
  const fault = faults.find(
    (each) => (each.times ?? 1) > 0 && [method, '*'].includes(each.method) && (each.when?.(args) ?? true),
  );
  if (fault) fault.times = (fault.times ?? 1) - 1;
  return fault;
}

/** About one post a second in a channel, with short bursts, and 50 edits a minute in the whole workspace. */
const LIMITS: Record<string, { calls: number; windowMs: number; perChannel: boolean }> = {
  'chat.postMessage': { calls: 10, windowMs: 5000, perChannel: true },
  'chat.update': { calls: 50, windowMs: 60_000, perChannel: false },
};

export class RateLimits {
  private readonly recent = new Map<string, number[]>();

  /** Counts the call, or gives the seconds of `Retry-After`. */
  refuse(method: string, args: Args): number | undefined {
    const limit = LIMITS[method];
    if (!limit) return undefined;
    const key = limit.perChannel ? `${method} ${args.channel}` : method;
    const now = Date.now();
    const times = (this.recent.get(key) ?? []).filter((at) => now - at < limit.windowMs);
    if (times.length >= limit.calls) return Math.ceil(((times[0] ?? now) + limit.windowMs - now) / 1000);
    this.recent.set(key, [...times, now]);
    return undefined;
  }
}
