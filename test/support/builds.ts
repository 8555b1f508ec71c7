import { expect } from 'vitest';
import { condition, eventually } from './scenario.js';

/** Waits for the set's condition DirectoriesCurrent, and resolves to the set's status. */
export function untilBuild(s, reason, text = '', set = 'set') {
  return eventually(async () => {
    const found = await s.get('ClusterResourceSet', set);
    expect(condition(found, 'DirectoriesCurrent')).toMatchObject({ reason, message: expect.stringContaining(text) });
    return found.status;
  });
}
