import type { CheckTuning } from '../config/check-tuning';
import type { Clients } from '../model/client';
import type { BrokerNode, MemoryShare } from '../model/node';
import type { QueueDetail } from '../model/queue';

/** All that the checks may know about one queue, as plain data. */
export interface Observation {
  at: number;
  queue: QueueDetail;
  tuning: CheckTuning;
  /** Such as `4.2.5`. */
  version: string | null;
  nodes: BrokerNode[];
  /** By node, for those that are short of memory. */
  memoryUse: Record<string, MemoryShare[]>;
  clients: Clients;
  /** Why a source could not be read. Its fields are then empty. */
  unseen: Partial<Record<Source, string>>;
}

/** `queue` is the queue's state and settings; `counters` is its depth, consumers and history. */
export type Source = 'queue' | 'counters' | 'nodes' | 'clients' | 'topology';
