import type { Check } from '../../check';

export const topologyChecks: Check[] = [];
