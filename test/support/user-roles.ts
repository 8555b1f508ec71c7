import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { formatKubeconfig } from '../../src/sandbox/access.js';
import { folderOf } from './command.js';
import { CHART } from './own-chart.js';
import { HELM } from './programs.js';
import { run } from './run.js';
import { uniqueName } from './scenario.js';
import { Server } from './servers.js';

/**
 * A user who has only one of the chart's roles, in the scenario's namespace or `everywhere`. The result serves as a
 * command's options, and its `server` is a client with the same rights. `release` has more arguments for Helm.
 */
export async function userWith({ management, namespace }, role, { everywhere = false, release = [] as string[] } = {}) {
  const args = ['template', 'outfitter', CHART, '--show-only=templates/user-roles.yaml', ...release];
  const roles = await management.apply((await run(HELM[4], args, { env: { HOME: folderOf() } })).stdout);
  const [name, apiGroup] = [uniqueName(), 'rbac.authorization.k8s.io'];
  const binding = {
    apiVersion: `${apiGroup}/v1`,
    kind: everywhere ? 'ClusterRoleBinding' : 'RoleBinding',
    metadata: { name },
    roleRef: {
      apiGroup,
      kind: 'ClusterRole',
      name: roles.find(({ metadata }) => metadata.name.endsWith(role)).metadata.name,
    },
    subjects: [{ kind: 'ServiceAccount', name, namespace }],
  };
  await management.apply([{ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } }, binding], namespace);
  const tokens = `${await management.path('ServiceAccount', name, namespace)}/token`;
  const { token } = (await management.client.request('POST', tokens, { body: { spec: {} } })).status;
  const access = { ...management.info.access, user: { token } };
  const server = new Server({ ...management.info, access });
  onTestFinished(() => server.close());
  return { kubeconfig: join(folderOf({ config: formatKubeconfig(access) }), 'config'), server };
}
