// The real `helm upgrade --install` is the oracle for what hooks do.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { kubeconfigOf } from '../../src/sandbox/access.js';
import { settings, useChart } from '../support/charts.js';
import { test } from '../support/fixtures.js';
import { HELM } from '../support/programs.js';
import { writeTree } from '../support/remotes.js';
import { mustRun } from '../support/run.js';
import { manifests, uniqueName } from '../support/scenario.js';

describe.skipIf(!HELM[4])('a chart', () => {
  test.for([3, 4].filter((major) => HELM[major]))(
    'with cluster-scoped hooks is installed and upgraded as by Helm %i',
    async (major, { s, remotes }) => {
      const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1' };
      const hook = (name, policy) => ({
        name: `{{ .Release.Namespace }}-${name}`,
        labels: { level: '{{ .Values.level }}' },
        annotations: {
          'helm.sh/hook': 'pre-install,pre-upgrade,post-install,post-upgrade',
          'helm.sh/hook-delete-policy': policy,
        },
      });
      const admission = hook('admission', 'before-hook-creation,hook-succeeded');
      const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: admission.name };
      const chart = await remotes.publish({
        ...settings('level: {{ .Values.level }}'),
        'templates/hooks.yaml': manifests(
          { ...rbac, kind: 'ClusterRole', metadata: admission },
          { ...rbac, kind: 'ClusterRoleBinding', metadata: { ...admission }, roleRef },
          { ...rbac, kind: 'ClusterRole', metadata: hook('stays', 'before-hook-creation') },
        ),
      });
      // Helm acts as the controller's user, so that the audit log has its requests too.
      const oracle = uniqueName();
      await s.a.createNamespace(oracle);
      writeTree(remotes.folder, { kubeconfig: kubeconfigOf(s.a.info.controllerAccess) });
      const outcome = async (namespace) => {
        const events = readFileSync(s.a.info.auditFile, 'utf8')
          .split('\n')
          .slice(0, -1)
          .filter((line) => line.includes(`"name":"${namespace}-`) && line.includes('"resource":"clusterrole'))
          .map((line) => JSON.parse(line))
          .filter(({ verb, responseStatus }) => verb !== 'get' && responseStatus.code < 300);
        const story = (resource, name) =>
          events
            .filter(({ objectRef }) => objectRef.resource === resource && objectRef.name === `${namespace}-${name}`)
            .map(({ verb }) => (verb === 'delete' ? '-' : '+'))
            .join('');
        return {
          stories: [
            story('clusterroles', 'admission'),
            story('clusterrolebindings', 'admission'),
            story('clusterroles', 'stays'),
          ],
          left: [
            await s.a.get('ClusterRole', `${namespace}-admission`),
            await s.a.get('ClusterRoleBinding', `${namespace}-admission`),
          ],
          stays: (await s.a.get('ClusterRole', `${namespace}-stays`))?.metadata.labels.level,
          settings: (await s.a.get('ConfigMap', 'settings', namespace))?.data,
        };
      };
      await s.cluster();
      for (const [level, story] of [
        ['one', '+-+-'],
        ['two', '+-+-+-+-'],
      ]) {
        const archive = join(remotes.folder, 'charts/app-1.0.0.tgz');
        const flags = [`--namespace=${oracle}`, `--kubeconfig=${remotes.folder}/kubeconfig`, `--set=level=${level}`];
        await mustRun(HELM[major], ['upgrade', '--install', 'app', archive, ...flags], {
          env: { HOME: remotes.folder },
        });
        const expected = {
          stories: [story, story, story.slice(0, -1)],
          left: [undefined, undefined],
          stays: level,
          settings: { level },
        };
        await expect.poll(() => outcome(oracle)).toEqual(expected);
        await useChart(s, remotes, chart, { valuesTemplate: `level: ${level}` });
        await expect.poll(() => outcome(s.id)).toEqual(expected);
        await s.until('Applied');
      }
    },
  );
});
