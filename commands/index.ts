import type { Command } from '../src/dispatch/command';
import { accessCommand } from './access';
import { ackCommand } from './ack';
import { approveCommand } from './approve';
import { auditCommand } from './audit';
import { changesCommand } from './changes';
import { closeCommand } from './close';
import { clusterCommand } from './cluster';
import { consumersCommand } from './consumers';
import { denyCommand } from './deny';
import { diagnoseCommand } from './diagnose';
import { dismissCommand } from './dismiss';
import { dlqCommand } from './dlq';
import { healthCommand } from './health';
import { helpCommand } from './help';
import { incidentsCommand } from './incidents';
import { inspectCommand } from './inspect';
import { lintCommand } from './lint';
import { parkCommand } from './park';
import { pauseCommand } from './pause';
import { plansCommand } from './plans';
import { probeCommand } from './probe';
import { purgeCommand } from './purge';
import { rebalanceCommand } from './rebalance';
import { replayCommand } from './replay';
import { resumeCommand } from './resume';
import { routeCommand } from './route';
import { silenceCommand } from './silence';
import { sloCommand } from './slo';
import { snapshotCommand } from './snapshot';
import { statusCommand } from './status';
import { stopCommand } from './stop';
import { tapCommand } from './tap';
import { topCommand } from './top';
import { traceCommand } from './trace';

/** In the order that help shows them. */
export const commands: readonly Command[] = [
  statusCommand,
  diagnoseCommand,
  healthCommand,
  topCommand,
  consumersCommand,
  routeCommand,
  traceCommand,
  lintCommand,
  clusterCommand,
  accessCommand,
  helpCommand,
  incidentsCommand,
  sloCommand,
  silenceCommand,
  snapshotCommand,
  changesCommand,
  auditCommand,
  dlqCommand,
  replayCommand,
  parkCommand,
  purgeCommand,
  probeCommand,
  tapCommand,
  closeCommand,
  rebalanceCommand,
  ackCommand,
  approveCommand,
  denyCommand,
  dismissCommand,
  inspectCommand,
  pauseCommand,
  plansCommand,
  resumeCommand,
  stopCommand,
];
