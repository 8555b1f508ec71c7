import { expect } from 'vitest';
import { commandIn } from './command.js';
import { staged } from './rollouts.js';
import { eventually } from './scenario.js';

/** The canary `a` is dev, and `b` is production. */
export const inTier = (tier, more = {}) => ({
  name: tier,
  clusterSelector:
    tier === 'canary' ? { matchLabels: { tier } } : { matchExpressions: [{ key: 'tier', operator: 'DoesNotExist' }] },
  ...more,
});

export const MANUAL = { waves: [inTier('canary'), { name: 'production', approval: 'Manual' }] };

/** The ConfigMap `addon` shows the value `version` as JSON, and so with its type. */
export const SHOWS_VERSION =
  'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\ndata:\n  version: {{quote (toJson values.version)}}\n';

/** A set of one template, whose production wave is Manual. */
export const environments = (s, spec = {}, rollout = {}, content = SHOWS_VERSION) =>
  staged(s, {
    content,
    rollout: { ...MANUAL, ...rollout },
    spec: { resources: [s.ref('source', { template: true })], values: { version: 1 }, ...spec },
  });

export const versions = (s) => Promise.all([s.a, s.b].map(async (server) => (await s.data('addon', server))?.version));

export const untilVersions = (s, ...wanted) => eventually(async () => expect(await versions(s)).toEqual(wanted));

export async function valuesOf(s, cluster, ...flags) {
  const { code, stdout, stderr } = await commandIn(s, [
    'values',
    s.name('set'),
    `--cluster=${s.name(cluster)}`,
    '-o',
    'json',
    ...flags,
  ]);
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}
