export const CHANNEL = 'C0ONCALL';
export const REQUESTER = 'U0REQUESTER';
export const APPROVER = 'U0APPROVER';

export const PEOPLE = [
  { id: REQUESTER, name: 'requester' },
  { id: APPROVER, name: 'approver' },
];

export function withNames(text: string): string {
  return PEOPLE.reduce((named, { id, name }) => named.replaceAll(id, name), text);
}
