import type { ViewOutput } from '@slack/bolt';
import type { ModalView } from '@slack/types';
import { writeArgs } from '../dispatch/words';
import type { InputRequest } from '../report/slack/buttons';
import { plain } from '../report/slack/spans';
import type { Request } from './desk';

export const INPUT_MODAL = 'input';

const MOST_TITLE = 24;
const MOST_LABEL = 2000;
const MOST_TYPED = 500;

/** All that the submission needs travels in the modal, so any replica can take it. */
interface Carried extends Pick<InputRequest, 'command' | 'option'> {
  request: Request;
}

export function inputModal({ title, label, command, option }: InputRequest, request: Request): ModalView {
  return {
    type: 'modal',
    callback_id: INPUT_MODAL,
    private_metadata: JSON.stringify({ command, option, request } satisfies Carried),
    title: plain(title, MOST_TITLE),
    submit: plain(title, MOST_TITLE),
    close: plain('Cancel', MOST_TITLE),
    blocks: [
      {
        type: 'input',
        block_id: 'typed',
        label: plain(label, MOST_LABEL),
        element: { type: 'plain_text_input', action_id: 'text', max_length: MOST_TYPED },
      },
    ],
  };
}

export function submittedCommand(view: ViewOutput): { text: string; request: Request } {
  const { command, option, request }: Carried = JSON.parse(view.private_metadata);
  const typed = view.state.values.typed?.text?.value ?? '';
  return { text: `${command} ${writeArgs([], { [option]: typed.trim() })}`, request };
}
