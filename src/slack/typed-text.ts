const ENTITIES: Record<string, string> = { '&lt;': '<', '&gt;': '>', '&amp;': '&' };

/** What the person typed, with Slack's own markup undone: it turns `orders.id` into a link, and `<` into `&lt;`. */
export function typedText(sent: string): string {
  return sent
    .replace(/<(?:[a-z][a-z\d+.-]*:[^<>|\s]+)\|([^<>]*)>/gi, '$1')
    .replace(/<((?:https?|amqps?):\/\/[^<>|\s]+)>/gi, '$1')
    .replace(/<(?:@|#|!subteam\^)([A-Z][A-Z\d_]+)(?:\|[^<>]*)?>/g, '$1')
    .replace(/&(?:lt|gt|amp);/g, (entity) => ENTITIES[entity] ?? entity);
}

/** The command in a message such as "thanks. @rmq-bot: why orders" or "status orders @rmq-bot". */
export function mentionedCommand(sent: string, botUserId = '[A-Z\\d_]+'): string {
  const mention = new RegExp(`<@${botUserId}(?:\\|[^<>]*)?>[:,]?`).exec(sent);
  const before = sent.slice(0, mention?.index);
  const after = mention ? sent.slice(mention.index + mention[0].length) : '';
  const command = (after.trim() || before).replace(/<!(here|channel|everyone)(?:\|[^<>]*)?>/g, '@$1');
  return typedText(command)
    .trim()
    .replace(/^(\p{L}+)[?!.]+$/u, '$1');
}
