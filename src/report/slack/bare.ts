import type { ActionsBlockElement, KnownBlock, SectionBlockAccessory } from '@slack/types';
import { truncate } from '../../common/format';
import type { Report } from '../report';
import { renderTerminal } from '../terminal';
import { buttonRows } from './blocks';
import type { SlackMessage } from './render';
import { MOST_TEXT } from './spans';

/** The last resort when Slack refuses a message's blocks: its words in one plain section, and its buttons. */
export function bareMessage(report: Report, refused: SlackMessage): SlackMessage {
  const whole = renderTerminal({ ...report, buttons: [] }, '/rmq');
  const text = truncate(whole, MOST_TEXT).trim() || '–';
  const controls = refused.blocks.flatMap((block): (ActionsBlockElement | SectionBlockAccessory)[] => {
    if (block.type === 'actions') return block.elements;
    return block.type === 'section' && block.accessory ? [block.accessory] : [];
  });
  const section: KnownBlock = { type: 'section', text: { type: 'plain_text', text, emoji: false } };
  return { ...refused, blocks: [section, ...buttonRows(controls.filter((control) => control.type === 'button'))] };
}
