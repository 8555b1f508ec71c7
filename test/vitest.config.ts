import { defineConfig } from 'vitest/config';

// The servers that the tests start inherit this. It trades memory for the time that they spend collecting garbage.
process.env.GOGC ??= '300';

const PROGRAMS = 'support/install-programs.ts';
const SERVERS = 'support/shared-servers.ts';

/** The tests that also run on the oldest Kubernetes that the chart accepts. */
const MAIN_JOB = [
  'integration/api/validation.test.ts',
  'integration/sync/reconcile.test.ts',
  'integration/sync/updates.test.ts',
  'integration/sync/drift.test.ts',
  'integration/prune/prune.test.ts',
  'integration/rollout/rollouts.test.ts',
  'slow/charts/chart-hooks.test.ts',
  'slow/packaging/helm-install.test.ts',
];

/** The copy to an AddonHistory is a write that no barrier waits for. A test of it asks for it with a short delay. */
const NO_LATE_WRITES = { historyDelayMs: 24 * 3_600_000 };

/** Otherwise each edit waits for a second, and each wave that changes a workload lasts 30 s. */
const SHORT_WAITS = { ...NO_LATE_WRITES, editQuietMs: 100, defaultSoakMs: 1000 };

const onServers = { testTimeout: 120_000, hookTimeout: 180_000, expect: { poll: { timeout: 30_000, interval: 200 } } };
const project = (name, options = {}) => ({ test: { name, include: [`${name}/**/*.test.ts`], ...options } });

export default defineConfig({
  root: import.meta.dirname,
  cacheDir: '../node_modules/.vite',
  test: {
    // Most tests spend their time waiting for a server. The npm scripts give the other projects fewer workers.
    maxWorkers: 6,
    maxConcurrency: 8,
    // A worker may have a real node to remove as it ends.
    teardownTimeout: 120_000,
    projects: [
      // Without isolation a worker loads each module once, and its controller serves one file after another.
      project('unit', { isolate: false, pool: 'threads', testTimeout: 60_000, provide: { shareOfSeeds: 0.25 } }),
      project('integration', {
        ...onServers,
        isolate: false,
        globalSetup: [PROGRAMS, SERVERS],
        provide: { timings: { ...SHORT_WAITS, pruneGraceMs: 1000 } },
      }),
      project('e2e', { ...onServers, isolate: false, globalSetup: PROGRAMS, testTimeout: 300_000 }),
      project('slow', {
        ...onServers,
        globalSetup: [PROGRAMS, SERVERS],
        // The seeded unit tests run here again, with all of their seeds.
        include: ['slow/**/*.test.ts', 'unit/manifests/properties.test.ts', 'unit/rollout/rollout.test.ts'],
        provide: { timings: SHORT_WAITS },
      }),
      project('oldest', {
        ...onServers,
        isolate: false,
        globalSetup: [PROGRAMS, 'support/oldest/setup.ts'],
        setupFiles: 'support/oldest/worker.ts',
        include: ['oldest/**/*.test.ts', ...MAIN_JOB],
        provide: { timings: { ...SHORT_WAITS, pruneGraceMs: 1000 } },
      }),
      project('capi', {
        ...onServers,
        globalSetup: [PROGRAMS, SERVERS],
        include: ['capi/**/*.test.ts', 'slow/lifecycle/holds-*.test.ts'],
        provide: { realClusterApi: true, timings: NO_LATE_WRITES },
        testTimeout: 400_000,
      }),
      project('node', {
        ...onServers,
        isolate: false,
        globalSetup: [PROGRAMS, 'support/node/setup.ts'],
        testTimeout: 600_000,
      }),
      project('bench', { ...onServers, globalSetup: PROGRAMS, testTimeout: 7_200_000 }),
    ],
  },
});
