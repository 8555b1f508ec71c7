import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { ROOT } from '../../support/paths.js';
import { PROMTOOL } from '../../support/programs.js';
import { run } from '../../support/run.js';
import { configMap } from '../../support/scenario.js';

test('the metrics follow the fleet, name no cluster, and do not outlive a set', async ({ own }) => {
  const s = await own();
  const set = `set_namespace="${s.namespace}",set="${s.name('set')}"`;
  await s.cluster('b', { access: null });
  await s.installed([configMap('addon')]);
  await s.a.delete('ConfigMap', 'addon', s.id);
  await Promise.all([s.event('DriftRepaired'), s.until('WaitingForCluster', { cluster: 'b' })]);
  const text = await s.controller.metrics();
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      `outfitter_bindings{${set},state="ready",reason="Applied"} 1`,
      `outfitter_bindings{${set},state="waiting",reason="WaitingForCluster"} 1`,
      `outfitter_set_ready{${set}} 0`,
      'outfitter_clusters{state="connected"} 1',
      'outfitter_events_total{reason="DriftRepaired"} 1',
    ]),
  );
  expect(text).not.toContain(s.name('b'));
  const ours = text.split('\n').filter((line) => line.includes('outfitter_'));
  if (PROMTOOL)
    expect(await run(PROMTOOL, ['check', 'metrics'], { input: `${ours.join('\n')}\n` })).toMatchObject({ code: 0 });

  const served = [...text.matchAll(/^# TYPE (outfitter_\w+)/gm)].map(([, name]) => name);
  const namesIn = (file) =>
    readFileSync(join(ROOT, file), 'utf8')
      .match(/outfitter_\w+/g)!
      .map((name) => name.replace(/_(count|bucket)$/, ''));
  expect(served).toEqual(
    expect.arrayContaining(
      ['alerts.yaml', 'dashboard.json'].flatMap((file) => namesIn(`charts/outfitter/files/${file}`)),
    ),
  );
  expect(new Set(namesIn('docs/operate/monitoring.md'))).toEqual(new Set(served));
  await s.remove();
  await expect.poll(() => s.controller.metrics()).not.toContain(s.id);
});
