/** The item at an index, or at the nearer end where the index is outside the list. The list must not be empty. */
export function nth<T>(items: readonly T[], index: number): T {
  return items[Math.min(Math.max(index, 0), items.length - 1)] as T;
}

export function lastOf<T>(items: readonly T[]): T {
  return nth(items, items.length - 1);
}
