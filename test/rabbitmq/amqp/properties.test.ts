import fc from 'fast-check';
import { integerField, textField } from '../../../src/rabbitmq/amqp/field-table';
import { Properties } from '../../../src/rabbitmq/amqp/properties';
import { AWKWARD_HEADERS, AWKWARD_PROPERTIES, isIntact } from '../../actions/replay/awkward';

const awkward = new Properties(AWKWARD_PROPERTIES);
const NO_EDIT = { dropHeader: () => false, addHeaders: [], dropUserId: false };

test('it reads each type', () => {
  expect(awkward.headers()).toMatchObject({
    'long-five': 5,
    'byte-minus-one': -1,
    'unsigned-int': 2 ** 32 - 1,
    'double-two': 2,
    'float-two': 2,
    decimal: 12.34,
    time: 0x6500_0000,
    yes: true,
    nothing: null,
    list: [1, 1],
    nested: { '!': 'long' },
  });
  expect([awkward.text('messageId'), awkward.text('userId'), awkward.octet('priority')]).toEqual([
    'message-é',
    undefined,
    3,
  ]);
});

test('a header is never taken for one that an earlier message had', () => {
  const names = fc.uniqueArray(fc.oneof(fc.string({ maxLength: 3 }), fc.fullUnicodeString({ maxLength: 3 })));
  const readsItsOwn = fc.property(names, (added) => {
    const addHeaders = added.map((name) => textField(name, ''));
    const edited = new Properties(awkward.edited({ ...NO_EDIT, dropHeader: () => true, addHeaders }));
    expect(edited.headerNames()).toEqual(added);
  });
  fc.assert(readsItsOwn, { seed: 1, numRuns: 2000 });
});

test('an edit leaves every other header as it was', () => {
  const names = Object.keys(AWKWARD_HEADERS);
  const keepsTheRest = fc.property(fc.subarray(names), fc.fullUnicodeString(), (dropped, text) => {
    const edit = {
      ...NO_EDIT,
      dropHeader: (name: string) => dropped.includes(name),
      addHeaders: [textField('new', text)],
    };
    const edited = new Properties(awkward.edited(edit));
    const kept = names.filter((name) => !dropped.includes(name));
    expect(edited.headerNames()).toEqual([...kept, 'new']);
    expect(kept.map((name) => edited.headerBytes(name))).toEqual(kept.map((name) => AWKWARD_HEADERS[name]));
    expect([edited.header('new'), edited.text('appId')]).toEqual([text, 'shop']);
  });
  fc.assert(keepsTheRest, { seed: 1 });
  expect(isIntact(awkward.edited({ ...NO_EDIT, addHeaders: [integerField('n', 1)] }))).toBe(true);
});

test('it adds a table to a message with none, and takes out user_id alone', () => {
  const userAndApp = Buffer.from('0018' + '03626f62' + '0473686f70', 'hex');
  const edited = new Properties(userAndApp).edited({
    ...NO_EDIT,
    addHeaders: [integerField('n', 7)],
    dropUserId: true,
  });
  expect(edited.toString('hex')).toBe('2008' + '00000007016e4900000007' + '0473686f70');
});

test('a table that is cut short throws, and is never half read', () => {
  expect(() => new Properties(AWKWARD_PROPERTIES.subarray(0, 60))).toThrow(/range|bounds/i);
});
