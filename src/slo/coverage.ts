import type { SloRule } from '../config/slos';
import { covers, type RuleSubject } from './rules';

export interface RuleCoverage {
  rule: SloRule;
  /** The queues for which it comes first, at some time of the week. */
  queues: number;
  /** The queues that it names but an earlier rule always takes. */
  takenEarlier: number;
}

export interface Coverage<Subject = RuleSubject> {
  rules: RuleCoverage[];
  /** Without temporary queues, which globs skip on purpose. */
  uncovered: Subject[];
}

export function coverage<Subject extends RuleSubject>(
  rules: readonly SloRule[],
  queues: readonly Subject[],
): Coverage<Subject> {
  const counts = rules.map((rule): RuleCoverage => ({ rule, queues: 0, takenEarlier: 0 }));
  const uncovered = queues.filter((queue) => {
    const matching = counts.filter(({ rule }) => covers(rule, queue));
    let isTaken = false;
    for (const count of matching) {
      count[isTaken ? 'takenEarlier' : 'queues'] += 1;
      isTaken ||= count.rule.during === undefined;
    }
    return matching.length === 0 && !queue.exclusive && !queue.autoDelete;
  });
  return { rules: counts, uncovered };
}
