// With the real Job controller, and the real controller that removes a Job after its TTL.
import { describe, expect } from 'vitest';
import { useChart } from '../../support/charts.js';
import { test as base } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { configMap, job, manifests } from '../../support/scenario.js';
import { CONTROLLER_MANAGER, livingServer } from '../../support/workloads.js';

const test = base.extend<any>({
  living: livingServer(0),
  /** A scenario whose Jobs run, except those that `hold` names. */
  j: async ({ s, living }, use) => {
    s.hold = (...names) => living.workloads.hold(s.id, ({ metadata }) => names.includes(metadata.labels['job-name']));
    await Object.assign(s, { a: living.server }).prepare();
    await s.cluster();
    await use(s);
  },
});

const runs = (s, name) => s.a.writes(`${s.id}/jobs/${name}`).filter(({ code }) => code === 201).length;
const fail = (s, name) => s.a.patch('Job', name, s.id, { spec: { activeDeadlineSeconds: 1 } });
const conditionsOf = async (s, name) => (await s.live('Job', name)).status.conditions?.map(({ type }) => type);

describe.skipIf(!CONTROLLER_MANAGER)('a Job', () => {
  test('with a TTL that fails while the controller is down is Unhealthy once it is gone, until it changes', async ({
    j,
  }) => {
    const content = (image?) => [job('setup', { ttlSecondsAfterFinished: 0 }, image)];
    await j.hold('setup');
    await Promise.all([j.source(content()), j.set()]);
    await j.until('Progressing', { message: 'it is not complete' });
    await j.restart('SIGKILL', async () => {
      await fail(j, 'setup');
      await expect.poll(() => conditionsOf(j, 'setup')).toContain('Failed');
    });
    await expect.poll(() => j.live('Job', 'setup')).toBeUndefined();
    await j.restart('SIGKILL');
    await j.idle();
    const { message } = await j.until('Unhealthy', { message: 'Its TTL has removed it' });
    expect([message, runs(j, 'setup')]).toEqual([expect.stringContaining('Job was active longer'), 1]);

    await j.hold();
    await j.source(content('example.com/task:2'));
    await j.until('Applied');
    await expect.poll(() => j.live('Job', 'setup')).toBeUndefined();
    expect(runs(j, 'setup')).toBe(2);
  });

  test('with no TTL runs again when it is deleted after a failure, and not after its success', async ({ j }) => {
    await j.hold('setup');
    await Promise.all([j.source([job('setup'), configMap('settings')]), j.set({ deletionPolicy: 'Delete' })]);
    await j.until('Progressing', { message: 'it is not complete' });
    await fail(j, 'setup');
    await j.until('Unhealthy');
    await j.hold();
    await j.a.delete('Job', 'setup', j.id);
    await j.until('Applied');
    await j.a.delete('Job', 'setup', j.id);
    await j.set({}, 'renamed');
    await j.remove();
    await j.until('Applied', { set: 'renamed' });
    expect(runs(j, 'setup')).toBe(2);
  });

  test.skipIf(!HELM[4])("that a chart's hook deletes stays gone, and runs at each upgrade", async ({ j, remotes }) => {
    const hook = job('clean-up', {}, undefined, { annotations: { 'helm.sh/hook': 'post-install,post-upgrade' } });
    const objects = [configMap('settings'), job('migrate', {}, 'example.com/task:{{ .Values.tag }}'), hook];
    const chart = await remotes.publish({ 'templates/all.yaml': manifests(...objects) });
    const changes = [{ tag: 'a' }, { tag: 'b' }, { tag: 'b', other: true }];
    for (const [index, app] of changes.entries()) {
      await j.hold('migrate', 'clean-up');
      await useChart(j, remotes, chart, {}, { values: { chartValues: { app } } });
      await j.until('Progressing', { message: 'hook Job' });
      await expect.poll(() => runs(j, 'clean-up')).toBe(index + 1);
      // The test does the hook's work, while the controller cannot see that the Job has completed.
      await j.restart('SIGKILL', async () => {
        await j.hold('clean-up');
        await expect.poll(() => conditionsOf(j, 'migrate')).toContain('Complete');
        await j.a.delete('Job', 'migrate', j.id);
      });
      await j.until('Progressing', { type: 'Healthy', message: 'migrate: it does not exist' });
      await j.hold();
      await j.until('Applied');
      expect([await j.live('Job', 'migrate'), runs(j, 'migrate')]).toEqual([undefined, index + 1]);
    }
  });
});
