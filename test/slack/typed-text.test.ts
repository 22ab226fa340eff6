import { mentionedCommand, typedText } from '../../src/slack/typed-text';

test.each([
  ['status <http://orders.id|orders.id>', 'status orders.id'],
  [
    'status <http://orders.id|orders.id>.dlq to=<https://a.example/x?a=1&amp;b=2>',
    'status orders.id.dlq to=https://a.example/x?a=1&b=2',
  ],
  ['access <mailto:app@shop.io|app@shop.io> <tel:555-0100|555-0100>', 'access app@shop.io 555-0100'],
  ['status "x &lt;!channel&gt; &amp;lt; &lt;http://a|b&gt;"', 'status "x <!channel> &lt; <http://a|b>"'],
  [
    'audit user=<@U0ANA|ana> channel=<#C0OPS|ops> <!subteam^S0ONCALL|@oncall>',
    'audit user=U0ANA channel=C0OPS S0ONCALL',
  ],
])('%s was typed as %s', (sent, typed) => {
  expect(typedText(sent)).toBe(typed);
});

test.each([
  ['<@U0BOT> status orders', 'status orders'],
  ['<@U0ANA> look: <@U0BOT>: why?', 'why'],
  ['status order? <@U0BOT>', 'status order?'],
  ['<@U0BOT> status "x <!here>"', 'status "x @here"'],
  ['<@U0BOT>', ''],
])('the command in "%s" is "%s"', (sent, command) => {
  expect(mentionedCommand(sent, 'U0BOT')).toBe(command);
});
