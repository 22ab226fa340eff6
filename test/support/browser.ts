import { type Browser, chromium } from 'playwright-core';
import { installChromium } from './servers/install';

export async function startBrowser(): Promise<Browser> {
  const { command, env } = await installChromium();
  return chromium.launch({ executablePath: command, env: { ...process.env, ...env } });
}
