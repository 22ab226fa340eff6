import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { parse } from 'yaml';
import { type Fault, RateLimits, takeFault } from './faults';
import { type ResponseTarget, respond } from './responses';
import { type Args, METHODS, Refusal, SCOPES, type Service } from './web-api';
import { APP_TOKEN, BOT_TOKEN, type Workspace } from './workspace';

const JSON_ARGUMENTS = new Set(['blocks', 'metadata', 'view', 'files']);

function manifestScopes(): string[] {
  return parse(readFileSync(join(__dirname, '../../../app-manifest.yaml'), 'utf8')).oauth_config.scopes.bot;
}

/** Slack's side of what the app sends over HTTP: the Web API, response URLs and uploads. */
export class SlackServer implements Service {
  url = '';
  readonly scopes = new Set(manifestScopes());
  readonly uploads: Service['uploads'] = new Map();
  readonly responseTargets = new Map<string, ResponseTarget>();
  readonly faults: Fault[] = [];
  private readonly limits = new RateLimits();

  constructor(readonly workspace: Workspace) {}

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, area, name = ''] = new URL(request.url ?? '', this.url).pathname.split('/');
    const body = await buffer(request);
    const type = request.headers['content-type'] ?? '';
    if (area === 'upload')
      return this.receiveUpload(name, new Response(body, { headers: { 'content-type': type } }), response);
    const args: Args = type.includes('json') ? JSON.parse(body.toString()) : formArguments(body.toString());
    if (area === 'respond') {
      const target = this.responseTargets.get(`${this.url}/respond/${name}`);
      return this.answer('response_url', args, response, () => respond(this.workspace, target, args));
    }
    this.answer(name, args, response, () => this.callMethod(name, args, request.headers.authorization));
  }

  private async receiveUpload(id: string, body: Response, response: ServerResponse): Promise<void> {
    const upload = this.uploads.get(id);
    const file = (await body.formData()).get('body');
    if (upload && file instanceof Blob) upload.content = await file.text();
    response.writeHead(upload ? 200 : 404).end('OK');
  }

  private callMethod(name: string, args: Args, authorization: string | undefined): object {
    const method = METHODS[name];
    if (!method) throw new Refusal('unknown_method');
    const token = name === 'apps.connections.open' ? APP_TOKEN : BOT_TOKEN;
    if (name !== 'blocks.validate' && authorization !== `Bearer ${token}`) throw new Refusal('invalid_auth');
    const scope = SCOPES[name]?.(args);
    if (scope && !this.scopes.has(scope)) throw new Refusal('missing_scope');
    return method(args, this);
  }

  private answer(method: string, args: Args, response: ServerResponse, work: () => object): void {
    const fault = takeFault(this.faults, method, args);
    const injected = typeof fault?.with === 'string' ? fault.with : undefined;
    const retryAfter =
      injected === '429' ? (fault?.retryAfterSeconds ?? 1) : fault ? undefined : this.limits.refuse(method, args);
    let result: { ok: boolean; error?: string } = { ok: false, error: 'ratelimited' };
    if (typeof fault?.with === 'object') result = { ok: false, error: fault.with.error };
    else if (injected ? injected.endsWith('-after') : retryAfter === undefined) result = this.attempt(method, work);

    this.workspace.calls.push({ method, args: { ...args }, at: Date.now(), outcome: injected ?? result.error ?? 'ok' });
    this.workspace.emit('change');
    const headers = { 'content-type': 'application/json', 'x-oauth-scopes': [...this.scopes].join(',') };
    if (injected === 'reset') response.destroy();
    else if (injected?.startsWith('500')) response.writeHead(500).end('Server error');
    else if (retryAfter !== undefined)
      response.writeHead(429, { ...headers, 'retry-after': String(retryAfter) }).end(JSON.stringify(result));
    else if (!injected)
      response.writeHead(result.ok || method !== 'response_url' ? 200 : 404, headers).end(JSON.stringify(result));
  }

  private attempt(method: string, work: () => object): { ok: boolean; error?: string; response_metadata?: object } {
    try {
      return { ok: true, ...work() };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.workspace.violations.push(...error.faults.map((fault) => `${method}: ${fault}`));
      return { ok: false, error: error.code, response_metadata: { messages: error.faults } };
    }
  }
}

function formArguments(body: string): Args {
  const pairs = [...new URLSearchParams(body)];
  return Object.fromEntries(pairs.map(([key, value]) => [key, JSON_ARGUMENTS.has(key) ? JSON.parse(value) : value]));
}
