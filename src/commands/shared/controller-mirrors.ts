// Anyone with a namespace can make a Deployment with Outfitter's label. The controller's is the one that runs as an account
// which Outfitter's ClusterRoleBinding names, and only an administrator of the management cluster can write that.
import type { KubeObject } from '../../api/object.js';
import type { KubeClient } from '../../kube/client.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf, type ResourceType } from '../../kube/paths.js';
import { sameJson, stringAt, valueAt } from '../../lib/json.js';

const ROLE_BINDINGS: ResourceType = { apiVersion: 'rbac.authorization.k8s.io/v1', plural: 'clusterrolebindings' };
const DEPLOYMENTS: ResourceType = { apiVersion: 'apps/v1', plural: 'deployments' };

type ControllerMirrors =
  /** The values of the controller's --registry-mirror flags. The list is empty if the user may not read them. */
  | { kind: 'found'; values: string[] }
  /** Several controllers watch the namespace, and their mirrors differ. */
  | { kind: 'ambiguous' };

/** The mirrors of the controller that watches `namespace`. */
export async function readControllerMirrors(client: KubeClient, namespace: string): Promise<ControllerMirrors> {
  const controllers = (await controllerDeployments(client)).map((deployment) => ({
    watched: flagValues(deployment, '--namespace').at(-1),
    mirrors: flagValues(deployment, '--registry-mirror'),
  }));
  const responsible = controllers.filter(({ watched }) => !watched || watched === namespace);
  // A command may be about another namespace than its own, as with --all-namespaces.
  const [values = [], ...others] = (responsible.length > 0 ? responsible : controllers).map(({ mirrors }) => mirrors);
  return others.every((other) => sameJson(other, values)) ? { kind: 'found', values } : { kind: 'ambiguous' };
}

async function controllerDeployments(client: KubeClient): Promise<KubeObject[]> {
  const accounts = (await listLabelled(client, pathOf(ROLE_BINDINGS)))
    .flatMap((binding) => valueAt(binding, 'subjects') ?? [])
    .filter((subject) => stringAt(subject, 'kind') === 'ServiceAccount');
  const deployments: KubeObject[] = [];
  for (const account of accounts) {
    const labelled = await listLabelled(client, pathOf(DEPLOYMENTS, { namespace: stringAt(account, 'namespace') }));
    const runsAsAccount = (deployment: KubeObject): boolean =>
      stringAt(deployment, 'spec', 'template', 'spec', 'serviceAccountName') === stringAt(account, 'name');
    deployments.push(...labelled.filter(runsAsAccount));
  }
  return deployments;
}

async function listLabelled(client: KubeClient, path: string): Promise<KubeObject[]> {
  const query = { labelSelector: 'app.kubernetes.io/name=outfitter' };
  const list = await client.list<KubeObject>(path, { query }).catch(ignoring(403));
  return list?.items ?? [];
}

function flagValues(deployment: KubeObject, flag: string): string[] {
  const containers = [valueAt(deployment, 'spec', 'template', 'spec', 'containers')].flat();
  const manager = containers.find((container) => stringAt(container, 'name') === 'manager');
  return [valueAt(manager, 'args')]
    .flat()
    .filter((arg) => typeof arg === 'string')
    .filter((arg) => arg.startsWith(`${flag}=`))
    .map((arg) => arg.slice(flag.length + 1));
}
