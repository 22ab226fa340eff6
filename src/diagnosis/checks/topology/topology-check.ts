import type { Span, Text } from '../../../report/report';
import type { Topology } from '../../../topology/topology';
import type { Check, Outcome } from '../../check';
import type { Observation } from '../../observation';

/** One vhost. From a definitions file there is only the topology, and the rest is empty. */
export interface Scene extends Pick<Observation, 'at' | 'nodes' | 'clients' | 'links'> {
  topology: Topology;
  isFromFile?: boolean;
}

export interface Fault {
  /** An error loses messages, a warning may, and a note is worth knowing about a topology that is sound. */
  severity: 'error' | 'warning' | 'note';
  /** What like faults have in common. Lint groups them under it. */
  title: string;
  /** The name that stands for this fault in its group. */
  subject: string;
  /** What it concerns. With neither, it concerns every queue. */
  queues?: string[];
  exchange?: string;
  summary: Span[];
  fix: Span[];
  /** It may search the whole vhost, so it is worked out only for the faults that are shown. */
  evidence?(): Text[];
}

/** Finds faults in a whole vhost. Lint shows them all, and a diagnosis those that concern its queue. */
export interface TopologyCheck extends Omit<Check, 'run'> {
  /** It reads statistics, so it has nothing to say about a definitions file. */
  isLiveOnly?: boolean;
  /** It is about the cluster, so lint reports it once, not for each vhost. */
  isClusterWide?: boolean;
  /** A fault in a queue also concerns the queues whose dead letters pass through it. */
  followsDeadLetters?: boolean;
  find(scene: Scene): Fault[];
  /** What the fault means for one queue now. Without an answer an error or a warning is a risk, and a note is left out. */
  weigh?(fault: Fault, observation: Observation): Partial<Outcome> | undefined;
}
