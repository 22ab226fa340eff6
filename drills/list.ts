import { consumerFaults } from './consumer-faults';
import type { Drill } from './drill';
import { flowFaults } from './flow-faults';
import { healthy } from './healthy';
import { queueFaults } from './queue-faults';
import { topologyDrills } from './topology';

/** Those that can share a broker. */
export const drills: Drill[] = [...queueFaults, ...consumerFaults, ...flowFaults, ...healthy, ...topologyDrills];
