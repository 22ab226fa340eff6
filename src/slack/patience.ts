/** The result, or undefined if the work fails or takes longer. For what an answer can do without. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), ms);
  });
  try {
    return await Promise.race([work.catch(() => undefined), late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Looking must work while the store is down, and still answer within 5 s. */
export const STORE_PATIENCE_MS = 700;
