export interface QueueRef {
  cluster: string;
  vhost: string;
  name: string;
}

/** Totals since the queue last started. */
export interface Counters {
  published: number;
  /** To consumers that acknowledge. */
  delivered: number;
  deliveredAutoAck: number;
  /** By `basic.get`. */
  fetched: number;
  fetchedAutoAck: number;
  fetchedEmpty: number;
  acked: number;
  redelivered: number;
}

/** A queue at one moment. A number that the broker did not give is null. */
export interface Queue extends QueueRef {
  seenAt: number;
  /** `classic`, `quorum` or `stream`. */
  type: string;
  state: string | null;
  node: string | null;
  durable: boolean;
  exclusive: boolean;
  autoDelete: boolean;
  arguments: Record<string, unknown>;
  policy: string | null;
  operatorPolicy: string | null;
  /** The policy and the operator policy, merged by the broker. */
  effectivePolicy: Record<string, unknown>;
  deliveryLimit: number | null;
  depth: number | null;
  ready: number | null;
  unacked: number | null;
  bytes: number | null;
  consumers: number | null;
  /** Null when the broker has no statistics for the queue. A counter that never moved is 0. */
  counters: Counters | null;
  /** As the publisher set it: seconds or milliseconds, from any clock. */
  headTimestamp: number | null;
}

export interface Sample {
  at: number;
  depth: number;
  ready: number;
  unacked: number;
  counters: Counters;
}

export interface QueueDetail extends Queue {
  /** The broker's own history, oldest first. */
  samples: Sample[];
}

/** Unique for each queue, for maps and stored keys. */
export function queueKey({ cluster, vhost, name }: QueueRef): string {
  return JSON.stringify([cluster, vhost, name]);
}

export function refOf({ cluster, vhost, name }: QueueRef): QueueRef {
  return { cluster, vhost, name };
}
