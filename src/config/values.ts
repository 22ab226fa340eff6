import { z } from 'zod';
import { tidy } from './environment';
import { allows, formsUnder, type JsonSchema } from './json-schema';
import type { Problem } from './problems';
import type { KeyPath } from './yaml-file';

const VARIABLE = /(?<escape>\$?)\$\{(?<name>\w+)(?::-(?<fallback>[^{}]*))?\}/g;
const NUMBER = /^[+-]?\d+(\.\d+)?$/;
const CURLY_QUOTED = /^[“”‘’„].*[“”‘’]$/s;
const yesOrNo = z.stringbool({ truthy: ['true', 'yes', 'on'], falsy: ['false', 'no', 'off'] });

/** Fills in variables, and gives each written value the type that its key takes. */
export function interpret(
  data: unknown,
  rootForms: JsonSchema[],
  variables: NodeJS.ProcessEnv,
): { settings: unknown; problems: Problem[] } {
  const problems: Problem[] = [];

  function read(value: unknown, forms: JsonSchema[], path: KeyPath): unknown {
    const complain = (text: string): void => void problems.push({ path, text });
    if (forms.length === 0) return value;
    if (value === null) {
      // A section whose lines are all commented out is the same as none.
      if (allows(forms, 'object', 'array')) return undefined;
      complain('has no value. Put a value that starts with # or & in quotes');
    }
    if (typeof value === 'string') {
      if (CURLY_QUOTED.test(value)) complain('is in curly quotes. Use straight ones');
      return typed(withVariables(value, variables, complain), forms);
    }
    if (typeof value !== 'object' || value === null) return value;
    const under = (key: string | number, child: unknown): unknown =>
      read(child, formsUnder(forms, key), [...path, key]);
    if (Array.isArray(value)) return value.map((item, index) => under(index, item));
    // As in Compose files, a top-level key that starts with x- only holds anchors.
    const entries = Object.entries(value).filter(([key]) => path.length > 0 || !key.startsWith('x-'));
    return Object.fromEntries(entries.map(([key, child]) => [key, under(key, child)]));
  }

  return { settings: read(data, rootForms, []) ?? {}, problems };
}

function withVariables(text: string, variables: NodeJS.ProcessEnv, complain: (text: string) => void): string {
  const credentialsEnd = /^[a-z]+:\/\//i.test(text) ? text.lastIndexOf('@') : -1;
  return text.replace(VARIABLE, (whole, escaped: string, name: string, fallback: string | undefined, at: number) => {
    if (escaped) return whole.slice(1);
    const value = tidy(Object.hasOwn(variables, name) ? variables[name] : undefined) ?? fallback;
    if (value === undefined) complain(`uses \${${name}}, which is not set. Set it in the environment or in .env`);
    // A variable holds a password as it is, while a URL holds it percent-encoded.
    return at < credentialsEnd ? (value ?? '').replace(/[%@/#?]/g, encodeURIComponent) : (value ?? '');
  });
}

function typed(text: string, forms: JsonSchema[]): unknown {
  const truth = allows(forms, 'boolean') ? yesOrNo.safeParse(text).data : undefined;
  if (truth !== undefined) return truth;
  const isNumber = NUMBER.test(text) && allows(forms, 'number', 'integer');
  return isNumber && (String(Number(text)) === text || !allows(forms, 'string')) ? Number(text) : text;
}
