/**
 * The groups of names that can all reach each other, a name that points at itself included.
 * It is Kosaraju's algorithm, without recursion so that a chain of 10,000 fits.
 */
export function findCycles(edges: Map<string, string[]>): string[][] {
  const reversed = new Map<string, string[]>([...edges.keys()].map((name) => [name, []]));
  for (const [from, targets] of edges) for (const to of targets) reversed.get(to)?.push(from);
  const seen = new Set<string>();
  const finished = [...edges.keys()].flatMap((name) => postorder(edges, name, seen));
  seen.clear();
  return finished
    .reverse()
    .map((name) => postorder(reversed, name, seen))
    .filter((group) => group.length > 1 || group.some((name) => edges.get(name)?.includes(name)));
}

function postorder(edges: Map<string, string[]>, start: string, seen: Set<string>): string[] {
  const order: string[] = [];
  const stack: { name: string; next: number }[] = [];
  const enter = (name: string): void => {
    if (edges.has(name) && !seen.has(name)) stack.push({ name, next: 0 });
    seen.add(name);
  };
  enter(start);
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const target = edges.get(top.name)?.[top.next++];
    if (target !== undefined) enter(target);
    else {
      order.push(top.name);
      stack.pop();
    }
  }
  return order;
}
