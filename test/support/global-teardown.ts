import { startedServers } from './global-setup';

export default async function globalTeardown(): Promise<void> {
  for (const [variable, server] of startedServers) {
    await server.stop();
    // In watch mode the set-up runs again, and must not take this for a running server.
    delete process.env[variable];
  }
  startedServers.clear();
}
