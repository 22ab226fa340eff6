import type { Command } from '../src/dispatch/command';
import { approveCommand } from './approve';
import { auditCommand } from './audit';
import { denyCommand } from './deny';
import { helpCommand } from './help';
import { pauseCommand } from './pause';
import { plansCommand } from './plans';
import { resumeCommand } from './resume';
import { statusCommand } from './status';
import { stopCommand } from './stop';

/** In the order that help shows them. */
export const commands: readonly Command[] = [
  statusCommand,
  helpCommand,
  auditCommand,
  approveCommand,
  denyCommand,
  pauseCommand,
  plansCommand,
  resumeCommand,
  stopCommand,
];
