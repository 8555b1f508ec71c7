// The commands that messages name as the way out of a wait. Each is run against the workload cluster.
import { groupOf } from '../api/object.js';
import type { ObjectId } from '../inventory/objects.js';

type Named = ObjectId & { anonymous?: true };

export function deleteCommand(object: Named): string {
  return kubectl('delete', object);
}

/** What to say of an object whose deletion does not end. */
export function finalizerAdvice(object: Named): string {
  const command = `${kubectl('patch', object)} --type=merge -p '{"metadata":{"finalizers":null}}'`;
  return `If nothing is left to remove its finalizers, run: ${command}`;
}

/** A name that a chart made from what it looked up is secret, so the command has a placeholder for it. */
export function kubectl(verb: string, { apiVersion, kind, namespace, name, anonymous }: Named): string {
  const type = [kind.toLowerCase(), groupOf(apiVersion)].filter((part) => part !== '').join('.');
  const scope = namespace ? ` -n ${anonymous ? 'NAMESPACE' : namespace}` : '';
  return `kubectl${scope} ${verb} ${type} ${anonymous ? 'NAME' : name}`;
}
