import { BotError } from '../common/errors';
import { formatList } from '../common/format';
import { groupBy } from '../common/group-by';
import { globMatcher } from '../common/names';
import { lintChecks } from '../diagnosis/checks/topology/list';
import type { Fault, Scene, TopologyCheck } from '../diagnosis/checks/topology/topology-check';
import type { Observation } from '../diagnosis/observation';
import { deadLetterPath } from '../topology/dead-letters';
import { policyMatches } from '../topology/policies';

export interface LintScene extends Scene {
  /** Absent for a file. */
  cluster?: string;
  unseen: Observation['unseen'];
}

export interface PlacedFault extends Fault {
  id: TopologyCheck['id'];
  scene: LintScene;
}

export interface Lint {
  scenes: LintScene[];
  /** Like faults together, worst group first. */
  groups: PlacedFault[][];
  /** What could not be checked, and why. */
  gaps: string[];
}

export const SEVERITIES: Fault['severity'][] = ['error', 'warning', 'note'];

/** `ignored` holds the ids of checks to leave out, or globs. */
export function lint(scenes: LintScene[], ignored: string[] = []): Lint {
  const left = new Set(ignored.flatMap(checksNamed));
  const checks = lintChecks.filter((check) => !left.has(check));
  const firstOfCluster = new Set([...groupBy(scenes, ({ cluster }) => cluster ?? '').values()].map(([first]) => first));
  const gaps = new Set<string>();
  const faults = checks.flatMap((check) =>
    scenes.flatMap((scene): PlacedFault[] => {
      if ((check.isLiveOnly && scene.isFromFile) || (check.isClusterWide && !firstOfCluster.has(scene))) return [];
      const source = check.needs.find((needed) => scene.unseen[needed]);
      if (!source) return check.find(scene).map((fault) => ({ ...fault, id: check.id, scene }));
      gaps.add(`The checks that need the ${source}: ${scene.unseen[source]}`);
      return [];
    }),
  );
  for (const { topology } of scenes) {
    const tangled = topology.queues
      .map(({ name }) => name)
      .filter((name) =>
        deadLetterPath(topology, name)?.routes.some(({ route }) => route.isCutShort && route.queues.length === 0),
      );
    if (tangled.length > 0)
      gaps.add(
        `The dead letters of ${formatList(tangled)} in the vhost ${topology.vhost}: too many bindings might match.`,
      );
    for (const { policy, reason } of policyMatches(topology).notChecked) {
      gaps.add(`The policy ${policy.name} in the vhost ${topology.vhost}: ${reason}.`);
    }
  }
  const rank = ([first]: PlacedFault[]): number => SEVERITIES.indexOf(first?.severity ?? 'note');
  const groups = [...groupBy(faults, ({ id, severity, title }) => `${id} ${severity} ${title}`).values()];
  return { scenes, groups: groups.sort((a, b) => rank(a) - rank(b)), gaps: [...gaps] };
}

function checksNamed(glob: string): TopologyCheck[] {
  const matches = globMatcher(glob.startsWith('topology/') ? glob : `topology/${glob}`);
  const named = lintChecks.filter(({ id }) => matches(id));
  if (named.length > 0) return named;
  const names = lintChecks.map(({ id }) => id.replace('topology/', ''));
  throw new BotError('bad-input', `No check is named "${glob}".\nThere are: ${names.join(', ')}.`);
}
