const SECRET_KEY = /passw|passphrase|secret|token|credential|authorization|(?:api|access|private)[-_.]?key/i;
const HIDDEN = '[hidden]';
/** Real arguments are flat. Whatever is nested deeper than this is left out, unread. */
const MOST_DEPTH = 12;

/** Arguments and policies are free-form, and people put tokens and URIs with passwords in them. */
export function redact(value: unknown, depth = 0): unknown {
  if (typeof value === 'string') {
    return value
      .replace(/:\/\/\S{1,512}@/g, `://${HIDDEN}@`)
      .replace(/((?:password|secret|token)=)[^&\s]+/gi, `$1${HIDDEN}`);
  }
  if (typeof value !== 'object' || value === null) return value;
  if (depth > MOST_DEPTH) return HIDDEN;
  if (Array.isArray(value)) return value.map((item) => redact(item, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, SECRET_KEY.test(key) ? HIDDEN : redact(item, depth + 1)]),
  );
}
