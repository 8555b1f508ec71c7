import { defineConfig } from 'vitest/config';

// The servers that the tests start inherit this. It trades memory for the time that they spend collecting garbage.
process.env.GOGC ??= '300';

const onServers = { testTimeout: 120_000, hookTimeout: 180_000, expect: { poll: { timeout: 30_000, interval: 100 } } };
const project = (name, options = {}) => ({ test: { name, include: [`${name}/**/*.test.ts`], ...options } });

export default defineConfig({
  root: import.meta.dirname,
  cacheDir: '../node_modules/.vite',
  test: {
    // Most tests spend their time waiting for a server.
    maxWorkers: 4,
    maxConcurrency: 8,
    globalSetup: 'support/install-programs.ts',
    projects: [
      project('unit', { testTimeout: 60_000 }),
      project('integration', { ...onServers, globalSetup: 'support/shared-servers.ts' }),
      project('slow', { ...onServers, globalSetup: 'support/shared-servers.ts' }),
      project('e2e', { ...onServers, testTimeout: 300_000 }),
      project('bench', { ...onServers, testTimeout: 3_600_000 }),
    ],
  },
});
