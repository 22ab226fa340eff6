import type { Deed, Drawn, Update } from '../protocol';

const drawn = new Map<string, Drawn>();
const user = find<HTMLSelectElement>('#user');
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

async function send(deed: Deed, done = ''): Promise<void> {
  const response = await fetch('/deeds', { method: 'POST', body: JSON.stringify(deed) });
  find('#notice').textContent = response.ok ? done : await response.text();
}

function article({ id, author, onlyFor, html, buttons, file }: Drawn, replies = 0): HTMLElement {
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
  const aside = make('small', { textContent: element.className ? 'Only visible to you' : '' });
  element.append(make('strong', { textContent: author }), aside, body);
  if (file) {
    const href = `data:text/plain;charset=utf-8,${encodeURIComponent(file.content)}`;
    element.append(make('a', { className: 'plain', textContent: file.filename, download: file.filename, href }));
  }
  const textContent = `${replies} ${replies === 1 ? 'reply' : 'replies'}`;
  if (replies > 0) element.append(make('button', { className: 'plain', textContent, onclick: () => openSide(id) }));
  return element;
}

function fill(list: HTMLElement, articles: HTMLElement[]): void {
  const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 60;
  const { scrollTop } = list;
  list.replaceChildren(...articles);
  list.scrollTop = wasAtEnd && list.id === 'channel' ? list.scrollHeight : scrollTop;
}

function paint(): void {
  const visible = ids
    .flatMap((id) => drawn.get(id) ?? [])
    .filter(({ onlyFor }) => (onlyFor ?? user.value) === user.value);
  const repliesTo = (id: string): Drawn[] => visible.filter(({ threadId }) => threadId === id);
  const inChannel = visible.filter(({ threadId }) => !threadId);
  fill(
    find('#channel'),
    inChannel.map((message) => article(message, repliesTo(message.id).length)),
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
    const onclick = (): Promise<void> =>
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
