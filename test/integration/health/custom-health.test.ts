import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { configMap, deployment } from '../../support/scenario.js';

test('a check that does not compile shows before any cluster matches', async ({ s }) => {
  await s.source([configMap('addon')]);
  await s.set({ healthChecks: [{ apiVersion: 'v1', current: 'data.a ==' }] });
  expect((await s.untilSet('InvalidHealthCheck')).message).toContain('healthChecks[0].current does not compile: at 1:');
  await s.cluster();
  await s.until('CheckFailed', { message: 'the expression "current" does not compile' });
});

test('a check replaces the built-in rule, and a change to it counts at once and writes nothing', async ({ s }) => {
  const checking = (current) => ({ healthChecks: [{ apiVersion: 'apps/v1', kind: 'Deployment', current }] });
  const first = await s.installed([deployment('web')], checking('spec.replicas == 1'));
  await s.set(checking('spec.replicas == 2'));
  await s.until('Progressing', { message: 'web: the expression "current" is false: spec.replicas == 2' });
  await s.set();
  const last = await s.until('Progressing', { message: 'its controller has not seen the change yet' });
  expect(last.status.appliedRevision).toBe(first.status.appliedRevision);
  expect(s.a.writes(`${s.id}/deployments`)).toHaveLength(1);
});
