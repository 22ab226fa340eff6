import { setTimeout as sleep } from 'node:timers/promises';
import { SocketModeReceiver } from '@slack/bolt';
import type { Logger } from 'pino';
import { BotError } from '../common/errors';
import type { Service } from '../runtime/bot';
import { type SlackApi, TIMEOUT_MS } from './api';
import { failureOf, isBadToken } from './failures';
import { within } from './patience';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
/** A connection that ends sooner than this counts as a failure, so that a flapping one is not reopened in a tight loop. */
const SETTLED_MS = 5000;

export const HOW_TO_MEND_APP_TOKEN =
  "Set SLACK_APP_TOKEN to an xapp- token with the scope connections:write, from the app's Basic Information page.";

/**
 * Keeps one Socket Mode connection open. The library's own reconnecting waits 5 s and more, and ends the process
 * with an unhandled rejection when it gives up.
 */
export class SlackSocket implements Service {
  readonly receiver: SocketModeReceiver;
  isOpen = false;
  private readonly stopping = new AbortController();

  constructor(
    api: SlackApi,
    appToken: string,
    private readonly log: Logger,
  ) {
    this.receiver = new SocketModeReceiver({
      appToken,
      logger: api.logger,
      dispatcher: api.dispatcher,
      autoReconnectEnabled: false,
      installerOptions: { clientOptions: api.clientOptions() },
    });
  }

  /** Rejects only for a token that Slack refuses. After any other failure it goes on trying in the background. */
  async start(): Promise<void> {
    const code = await this.open();
    if (code && (isBadToken(code) || code === 'missing_scope')) {
      throw new BotError('bad-config', `Slack refused the app-level token (${code}). ${HOW_TO_MEND_APP_TOKEN}`);
    }
    void this.keepOpen();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await within(1000, this.receiver.client.disconnect());
  }

  private async keepOpen(): Promise<void> {
    const { signal } = this.stopping;
    let failures = 0;
    while (!signal.aborted) {
      const since = Date.now();
      if (this.isOpen) await new Promise((resolve) => this.receiver.client.once('disconnected', resolve));
      this.isOpen = false;
      failures = Date.now() - since < SETTLED_MS ? failures + 1 : 0;
      const pauseMs = failures === 0 ? 0 : Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
      await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
      if (!signal.aborted) await this.open();
    }
  }

  /** Gives why it failed, if it did. */
  private async open(): Promise<string | undefined> {
    const { client } = this.receiver;
    const opening = client.start().then(
      () => 'open',
      (error) => (error ? failureOf(error).code : 'the socket closed'),
    );
    const outcome = (await within(2 * TIMEOUT_MS, opening)) ?? 'no greeting from Slack';
    this.isOpen = outcome === 'open' && client.websocket?.isActive() === true;
    if (this.isOpen) {
      this.log.info('Connected to Slack');
      return undefined;
    }
    if (!this.stopping.signal.aborted) this.log.warn({ code: outcome }, 'No connection to Slack');
    client.websocket?.disconnect();
    return outcome;
  }
}
