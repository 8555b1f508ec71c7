import { randomUUID } from 'node:crypto';
import { findCondition } from '../../api/conditions.js';
import { Annotation, NOTIFIER_KIND } from '../../api/names.js';
import type { Notifier } from '../../api/notifier.js';
import { keyOf } from '../../api/object.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { messageOf } from '../../lib/text.js';
import { followCollection } from '../../workspace/fleet-reader.js';
import type { ServerFlags } from '../shared/flags.js';
import { lookUntil, withManagement } from '../shared/server.js';
import { print, warn } from '../shared/terminal.js';

export type NotifyTestFlags = ServerFlags & { timeout?: number };

const DEFAULT_TIMEOUT_MS = 30_000;

/** The controller sends the message, so the test covers its network, its proxy and its CAs. */
export function runNotifyTest(name: string, flags: NotifyTestFlags): Promise<void> {
  return withManagement(flags, async ({ client, namespace }) => {
    const id = randomUUID();
    const annotate = (value: string | null): Promise<Notifier | undefined> =>
      client
        .mergePatch<Notifier>(pathOf(NOTIFIER_KIND, { namespace, name }), {
          metadata: { annotations: { [Annotation.test]: value } },
        })
        .catch(ignoring(404));
    const asked = await annotate(id);
    if (!asked) throw new Error(`there is no AddonNotifier ${name} in namespace ${namespace}`);

    const key = keyOf(asked.metadata);
    const notifiers = { path: pathOf(NOTIFIER_KIND, { namespace }), objects: new Map([[key, asked]]) };
    let obstacle = 'No controller has seen the test. See that one runs, and watches this namespace';
    const isTaken = (): boolean => {
      const { lastTest, pending = [], conditions } = notifiers.objects.get(key)?.status ?? {};
      if (lastTest !== id) return false;
      const ready = findCondition(conditions, 'Ready');
      const isPending = pending.some((notice) => notice.id === id);
      if (isPending && ready?.status === 'False' && ready.message !== obstacle) warn(ready.message);
      obstacle = ready?.status === 'False' ? ready.message : 'The receiver has yet to answer';
      return !isPending;
    };
    try {
      await lookUntil(
        isTaken,
        (signal, onChange) => followCollection(client, notifiers, signal, onChange),
        Date.now,
        flags.timeout ?? DEFAULT_TIMEOUT_MS,
      );
    } catch (error) {
      throw new Error(`${messageOf(error)}. ${obstacle}`);
    } finally {
      await annotate(null);
    }
    print(`The receiver of ${name} has taken the message.`);
  });
}
