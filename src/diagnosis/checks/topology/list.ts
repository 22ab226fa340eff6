import type { Check } from '../../check';
import { asCheck } from './as-check';
import { broadPolicy } from './broad-policy';
import { clusterSize } from './cluster-size';
import { connectionSkew } from './connection-skew';
import { danglingBinding } from './dangling-binding';
import { deliveryLimitDrops } from './delivery-limit-drops';
import { dlxCycle } from './dlx-cycle';
import { dlxMissing } from './dlx-missing';
import { dlxUnroutable } from './dlx-unroutable';
import { ephemeralQueue } from './ephemeral-queue';
import { hotQueue } from './hot-queue';
import { leaderSkew } from './leader-skew';
import { linkDown } from './link-down';
import { literalWildcard } from './literal-wildcard';
import { longBacklog } from './long-backlog';
import { mirroredQueue } from './mirrored-queue';
import { nearMiss } from './near-miss';
import { policyConflict } from './policy-conflict';
import { policyShadowed } from './policy-shadowed';
import { remoteLeader } from './remote-leader';
import type { TopologyCheck } from './topology-check';
import { transientMessages } from './transient-messages';
import { unboundExchange } from './unbound-exchange';
import { unboundQueue } from './unbound-queue';
import { underReplicated } from './under-replicated';

/** Worst first, which is lint's order within each severity. */
export const lintChecks: TopologyCheck[] = [
  dlxMissing,
  dlxUnroutable,
  danglingBinding,
  literalWildcard,
  underReplicated,
  linkDown,
  dlxCycle,
  unboundExchange,
  deliveryLimitDrops,
  policyShadowed,
  policyConflict,
  broadPolicy,
  nearMiss,
  unboundQueue,
  ephemeralQueue,
  transientMessages,
  clusterSize,
  mirroredQueue,
  longBacklog,
  hotQueue,
  leaderSkew,
  connectionSkew,
  remoteLeader,
];

export const topologyChecks: Check[] = lintChecks.map(asCheck);
