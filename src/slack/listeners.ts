import type { App, BlockAction, BlockButtonAction } from '@slack/bolt';
import { actionIdPattern, type InputRequest } from '../report/slack/buttons';
import type { Person } from '../runtime/bot';
import type { Desk, Request } from './desk';
import { failureOf } from './failures';
import { INPUT_MODAL, inputModal, submittedCommand } from './input-modal';
import { within } from './patience';
import { mentionedCommand, typedText } from './typed-text';

/** Every listener acks, then hands its work to the desk. */
export function listen(app: App, desk: Desk): void {
  // Any name, so that a workspace can rename /rmq.
  app.command(/.*/, async ({ ack, command }) => {
    await ack();
    const { text = '', user_id: userId, team_id: teamId, channel_id: channel, response_url: responseUrl } = command;
    desk.take(() => desk.run(typedText(text), { via: 'slash', userId, teamId, channel, responseUrl }));
  });

  app.event('app_mention', async ({ event, body }) => {
    const { user: userId, channel, thread_ts: threadTs } = event;
    // An edit would run its command a second time, and two bots could answer each other for ever.
    if (!userId || event.bot_id || event.edited) return;
    const teamId = event.user_team ?? event.team ?? body.team_id;
    desk.take(async () => {
      if (!(await desk.isNew(body.event_id))) return;
      const text = mentionedCommand(event.text, (await within(1000, desk.api.identity()))?.userId);
      await desk.run(text, { via: 'mention', userId, teamId, channel, threadTs });
    });
  });

  app.action<BlockButtonAction>(actionIdPattern('run'), async ({ ack, body, action }) => {
    await ack();
    desk.take(() => desk.run(action.value ?? '', clickOf(body)));
  });

  app.action<BlockButtonAction>(actionIdPattern('ask'), async ({ ack, body, action }) => {
    await ack();
    desk.take(() => askFirst(desk, JSON.parse(action.value ?? ''), body));
  });

  app.action<BlockButtonAction>(actionIdPattern('more'), async ({ ack, body, action }) => {
    await ack();
    desk.take(() => desk.showMore(action.value ?? '', clickOf(body)));
  });

  app.action(actionIdPattern('link'), ({ ack }) => ack());

  app.view(INPUT_MODAL, async ({ ack, body, view }) => {
    await ack();
    const { text, request } = submittedCommand(view);
    desk.take(() => desk.run(text, { ...request, ...personOf(body) }));
  });
}

async function askFirst(desk: Desk, input: InputRequest, body: BlockAction): Promise<void> {
  const request = clickOf(body);
  try {
    await desk.api.client.views.open({ trigger_id: body.trigger_id, view: inputModal(input, request) });
  } catch (error) {
    const instead = `/rmq ${input.command} ${input.option}="…"`;
    await desk.tell(
      request,
      `Slack did not open the form (${failureOf(error).code}). Press again, or type: ${instead}`,
    );
  }
}

export function personOf(body: { user: { id: string; team_id?: string }; team: { id: string } | null }): Person {
  return { userId: body.user.id, teamId: body.user.team_id ?? body.team?.id ?? '' };
}

function clickOf(body: BlockAction): Request {
  const { container = {}, message } = body;
  const messageTs = container.is_ephemeral ? undefined : (message?.ts ?? container.message_ts);
  const threadTs = message?.thread_ts ?? container.thread_ts;
  return {
    ...personOf(body),
    via: 'button',
    channel: body.channel?.id ?? container.channel_id,
    responseUrl: body.response_url,
    messageTs,
    // Once a message has replies, Slack gives it its own ts as its thread.
    threadTs: threadTs === messageTs ? undefined : threadTs,
  };
}
