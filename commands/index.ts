import type { Command } from '../src/dispatch/command';
import { ackCommand } from './ack';
import { approveCommand } from './approve';
import { auditCommand } from './audit';
import { denyCommand } from './deny';
import { diagnoseCommand } from './diagnose';
import { dismissCommand } from './dismiss';
import { dlqCommand } from './dlq';
import { helpCommand } from './help';
import { incidentsCommand } from './incidents';
import { inspectCommand } from './inspect';
import { parkCommand } from './park';
import { pauseCommand } from './pause';
import { plansCommand } from './plans';
import { replayCommand } from './replay';
import { resumeCommand } from './resume';
import { silenceCommand } from './silence';
import { statusCommand } from './status';
import { stopCommand } from './stop';

/** In the order that help shows them. */
export const commands: readonly Command[] = [
  statusCommand,
  diagnoseCommand,
  helpCommand,
  incidentsCommand,
  silenceCommand,
  auditCommand,
  dlqCommand,
  replayCommand,
  parkCommand,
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
