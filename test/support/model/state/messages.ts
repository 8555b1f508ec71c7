// What a sequence has told people. Its notifier has no Secret, so every message stays in the notifier's status.
import { API } from '../../scenario.js';
import { Fault } from './expected.js';

export const addNotifier = (s) =>
  s.apply({
    apiVersion: API,
    kind: 'AddonNotifier',
    metadata: { name: s.name('chat') },
    spec: { format: 'JSON', secretRef: { name: 'absent' } },
  });

/** `values` are all that the charts have generated. */
export async function checkMessages(s, clusters: string[], values: string[]) {
  const { pending = [] } = (await s.get('AddonNotifier', 'chat')).status ?? {};
  const histories = await Promise.all(clusters.map((name) => s.get('AddonHistory', name)));
  const text = JSON.stringify([pending, histories]);
  if (values.some((value) => value && text.includes(value))) throw new Fault('a value in a message or a history', text);

  const troubled = new Set();
  for (const { event, set } of pending) {
    if (event === 'Recovered' && !troubled.delete(set)) throw new Fault('a recovery from nothing', text);
    if (event !== 'Recovered' && event !== 'ApprovalNeeded') troubled.add(set);
  }
}
