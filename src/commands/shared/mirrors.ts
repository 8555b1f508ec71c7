import type { Mirror } from '../../api/layers.js';
import { readControllerMirrors } from './controller-mirrors.js';
import { mirror } from './flag-values.js';
import type { ManagementAccess } from './server.js';
import { warn } from './terminal.js';

/** The mirrors that a command was given, or else the controller's. */
export async function mirrorsFor(
  fromFlag: Mirror[] | undefined,
  { client, namespace }: ManagementAccess,
): Promise<Mirror[]> {
  if (fromFlag) return fromFlag;
  const mirrors = await readControllerMirrors(client, namespace);
  if (mirrors.kind === 'found') return mirrors.values.map(mirror);
  warn('warning: several controllers have different mirrors, so none is used. Give --registry-mirror');
  return [];
}
