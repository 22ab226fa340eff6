import { plural } from '../common/format';
import type { Block } from './report';

/** The small print under a list that was cut: "And 3 more." Empty when nothing was left out. */
export function moreNote(count: number, one = 'more', many = one): Block[] {
  return count > 0 ? [{ kind: 'note', text: `And ${plural(count, one, many)}.` }] : [];
}
