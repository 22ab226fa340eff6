import { type QueueRef, refOf } from '../model/queue';
import type { NextStep } from './check';

export const SHOW_CLUSTER: NextStep = { label: 'Show the cluster', verb: 'cluster' };
export const SHOW_TOP_QUEUES: NextStep = { label: 'Show the top queues', verb: 'top' };

export function showTrend(queue: QueueRef): NextStep {
  return { label: 'Show the trend', verb: 'status', queue: refOf(queue) };
}

export function showConsumers(queue: QueueRef): NextStep {
  return { label: 'Show consumers', verb: 'consumers', queue: refOf(queue) };
}

export function showChanges(queue: QueueRef): NextStep {
  return { label: 'Show recent changes', verb: 'changes', queue: refOf(queue) };
}

export function traceRoutes(queue: QueueRef): NextStep {
  return { label: 'Trace its routes', verb: 'trace', queue: refOf(queue) };
}
