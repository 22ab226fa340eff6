import type { Command } from '../src/dispatch/command';
import { helpCommand } from './help';

/** In the order that help shows them. */
export const commands: readonly Command[] = [helpCommand];
