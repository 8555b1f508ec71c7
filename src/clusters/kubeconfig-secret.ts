import type { DataObject, NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { OnDemand } from '../kube/on-demand.js';
import { InputError, within } from '../render/errors.js';
import { parseKubeconfig, type Kubeconfig } from './kubeconfig.js';

const SUFFIX = '-kubeconfig';

/** The Cluster that a Secret of this name would hold the kubeconfig of. */
export function clusterOfSecret({ namespace, name }: NamespacedName): NamespacedName | undefined {
  return name.endsWith(SUFFIX) ? { namespace, name: name.slice(0, -SUFFIX.length) } : undefined;
}

/** One Cluster's kubeconfig, parsed once for each content. */
export class KubeconfigSecret {
  private readonly name: NamespacedName;
  private last: { encoded: string; result: Kubeconfig | Problem } | undefined;
  /** When the Secret was made, or when its content was last seen to change. */
  newSince = 0;

  constructor(
    cluster: NamespacedName,
    private readonly secrets: Pick<OnDemand<DataObject>, 'get' | 'getFresh'>,
  ) {
    this.name = { namespace: cluster.namespace, name: cluster.name + SUFFIX };
  }

  async read(from: 'cache' | 'server'): Promise<Kubeconfig | Problem> {
    const place = `Secret ${this.name.name}`;
    const secret = await (from === 'cache' ? this.secrets.get(this.name) : this.secrets.getFresh(this.name));
    if (!secret) return { reason: 'WaitingForCluster', message: `${place} does not exist yet` };
    const encoded = secret.data?.value;
    if (!encoded) return { reason: 'InvalidKubeconfig', message: `${place} has no key "value"` };
    if (this.last?.encoded !== encoded) {
      this.newSince = this.last ? Date.now() : Date.parse(secret.metadata.creationTimestamp);
      this.last = { encoded, result: parse(`${place}, key value`, encoded) };
    }
    return this.last.result;
  }
}

function parse(place: string, encoded: string): Kubeconfig | Problem {
  try {
    return within(place, () => parseKubeconfig(Buffer.from(encoded, 'base64')));
  } catch (error) {
    if (error instanceof InputError) return { reason: 'InvalidKubeconfig', message: error.message };
    throw error;
  }
}
