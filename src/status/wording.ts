import type { Age } from '../age/age';
import type { Flow } from '../age/flow';
import { formatDuration, formatRate } from '../common/format';

export function ageText({ seconds, high, source }: Age): string {
  if (source === 'empty') return 'none waiting';
  if (seconds === null) return 'unknown';
  if (high === null) return `at least ${formatDuration(seconds)}`;
  return seconds < 1 ? 'under 1 s' : formatDuration(seconds);
}

/** Less than this share of the traffic is the jitter of a queue that keeps pace. */
const STEADY_SHARE = 0.05;

function trendOf(flow: Flow): 'growing' | 'shrinking' | 'steady' {
  if (Math.abs(flow.growth) <= STEADY_SHARE * Math.max(flow.arrivals, flow.departures)) return 'steady';
  return flow.growth > 0 ? 'growing' : 'shrinking';
}

export function trendText(flow: Flow | null): string {
  if (!flow) return 'unknown';
  const trend = trendOf(flow);
  return trend === 'steady' ? trend : `${trend} by ${formatRate(Math.abs(flow.growth))}`;
}

export function drainText(flow: Flow | null): string {
  if (!flow) return 'unknown';
  if (flow.drainSeconds === 0) return 'it is empty';
  if (flow.drainSeconds === null || trendOf(flow) === 'steady') return 'never, at this pace';
  return `about ${formatDuration(Math.ceil(flow.drainSeconds))}`;
}
