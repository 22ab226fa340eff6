import type { Deed, Drawn, Offer, Update } from '../protocol';

const drawn = new Map<string, Drawn>();
const user = find<HTMLSelectElement>('#user');
const picker = find<HTMLDialogElement>('dialog');
const typed = find<HTMLInputElement>('dialog input');
let ids: string[] = [];
/** The thread that is open at the side, or `home`. */
let side: string | undefined;

function find<Found extends HTMLElement>(selector: string): Found {
  return document.querySelector(selector) as Found;
}

function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), properties);
}

async function send(deed: Deed, done = ''): Promise<Offer[]> {
  const response = await fetch('/deeds', { method: 'POST', body: JSON.stringify(deed) });
  find('#notice').textContent = response.ok ? done : await response.text();
  return response.ok ? response.json() : [];
}

function openPicker(): void {
  typed.value = '';
  picker.showModal();
  offerQueues();
}

async function offerQueues(): Promise<void> {
  const text = typed.value;
  const offers = await send({ kind: 'search', user: user.value, text });
  if (text !== typed.value) return;
  const choices = offers.map((offer) => {
    const onclick = (): void => {
      picker.close();
      send({ kind: 'pick', user: user.value, offer });
    };
    return make('button', { className: 'plain', textContent: offer.label, onclick });
  });
  find('#offers').replaceChildren(...(choices.length > 0 ? choices : ['No queue has such a name.']));
}

function article({ id, author, onlyFor, html, buttons, file }: Drawn): HTMLElement {
  const element = make('article', { className: onlyFor && ids.includes(id) ? 'private' : '' });
  // The server made this HTML with React, which escapes every name and payload.
  const body = make('div', { innerHTML: html });
  for (const [button, control] of body
    .querySelectorAll<HTMLElement>('.slack_blocks_to_jsx__button_element')
    .entries()) {
    const { url, question } = buttons[button] ?? {};
    control.onclick = (): void => {
      if (url) window.open(url);
      else if (!question || confirm(question)) send({ kind: 'press', user: user.value, id, button });
    };
  }
  // The library draws a menu that cannot be opened, with a line under it that says so.
  const menu = body.querySelector<HTMLElement>('.slack_blocks_to_jsx__external_select_element');
  menu?.lastElementChild?.remove();
  if (menu) Object.assign(menu, { role: 'button', onclick: openPicker });
  const aside = make('small', { textContent: element.className ? 'Only visible to you' : '' });
  element.append(make('strong', { textContent: author }), aside, body);
  if (file) {
    const href = `data:text/plain;charset=utf-8,${encodeURIComponent(file.content)}`;
    element.append(make('a', { className: 'plain', textContent: file.filename, download: file.filename, href }));
  }
  return element;
}

function channelArticle(message: Drawn, replies: number): HTMLElement {
  const { id, threadId } = message;
  const element = article(message);
  const textContent = threadId ? 'Open its thread' : `${replies} ${replies === 1 ? 'reply' : 'replies'}`;
  const onclick = (): void => openSide(threadId ?? id);
  if (threadId || replies > 0) element.append(make('button', { className: 'plain', textContent, onclick }));
  return element;
}

function fill(list: HTMLElement, articles: HTMLElement[]): void {
  const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 60;
  const { scrollTop } = list;
  list.replaceChildren(...articles);
  list.scrollTop = wasAtEnd && (list.id === 'channel' || side !== 'home') ? list.scrollHeight : scrollTop;
}

function paint(): void {
  const visible = ids
    .flatMap((id) => drawn.get(id) ?? [])
    .filter(({ onlyFor }) => (onlyFor ?? user.value) === user.value);
  const repliesTo = (id: string): Drawn[] => visible.filter(({ threadId }) => threadId === id);
  const inChannel = visible.filter(({ threadId, isBroadcast }) => !threadId || isBroadcast);
  fill(
    find('#channel'),
    inChannel.map((message) => channelArticle(message, repliesTo(message.id).length)),
  );
  const first = drawn.get(side === 'home' ? `home-${user.value}` : (side ?? ''));
  fill(find('#side'), first ? [first, ...repliesTo(first.id)].map((message) => article(message)) : []);
  find('aside').hidden = side === undefined;
  find('#to-thread').hidden = side === 'home';
  find('#side-title').textContent = side === 'home' ? 'App Home' : 'Thread';
}

function openSide(id: string | undefined): void {
  side = id;
  if (side === 'home') send({ kind: 'home', user: user.value });
  paint();
}

function furnish({ people, levers }: Update): void {
  user.append(...people.map(({ id, name }) => new Option(name, id)));
  const shop = Object.assign(find<HTMLDetailsElement>('#shop'), { hidden: levers.length === 0 });
  shop.open = window.innerWidth > 760;
  for (const label of levers) {
    const onclick = (): Promise<unknown> =>
      send({ kind: 'lever', user: user.value, label }, `Done: ${label.toLowerCase()}.`);
    find('#levers').append(make('button', { textContent: label, onclick }));
  }
}

function sendFrom(form: HTMLElement, threadId: () => string | undefined): void {
  const input = form.querySelector('input') as HTMLInputElement;
  form.onsubmit = (event): void => {
    event.preventDefault();
    send({ kind: 'say', user: user.value, text: input.value || input.placeholder, threadId: threadId() });
    input.value = '';
    form.previousElementSibling?.lastElementChild?.scrollIntoView(false);
  };
}

sendFrom(find('#to-channel'), () => undefined);
sendFrom(find('#to-thread'), () => side);
typed.oninput = offerQueues;
user.onchange = (): void => openSide(side);
find('#home').onclick = (): void => openSide('home');
find('#close').onclick = (): void => openSide(undefined);

new EventSource('/updates').onmessage = ({ data }): void => {
  const update: Update = JSON.parse(data);
  const isFirst = user.length === 0;
  if (isFirst) furnish(update);
  ids = update.ids;
  for (const message of update.changed) drawn.set(message.id, message);
  paint();
  const question = isFirst ? undefined : update.questions.find((asked) => asked.user === user.value);
  const text = question && prompt(question.text);
  if (text) send({ kind: 'answer', user: user.value, text });
};
