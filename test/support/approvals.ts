import { expect } from 'vitest';
import { API, eventually } from './scenario.js';

/** Waits until the set holds one action, whose message has this text, and resolves to it. */
export const untilHeld = (s, text = '', set = 'set') =>
  eventually(async () => {
    const { status } = await s.untilSet('WaitingForApproval', set);
    expect(status.approvals).toMatchObject([{ message: expect.stringContaining(text) }]);
    return status.approvals[0];
  });

export const approval = (s, id, set = 'set') =>
  s.apply({
    apiVersion: API,
    kind: 'AddonApproval',
    metadata: { name: s.name(id) },
    spec: { setName: s.name(set), id },
  });
