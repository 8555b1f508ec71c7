import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import semver from 'semver';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { command } from '../support/command.js';
import { expectFlannelScenes } from '../support/demo.js';
import { test } from '../support/fixtures.js';
import { ROOT } from '../support/paths.js';

const { kubeVersion } = parse(readFileSync(join(ROOT, 'charts/outfitter/Chart.yaml'), 'utf8'));
const { major, minor } = semver.minVersion(kubeVersion)!;
const OLDEST = `v${major}.${minor}.`;

test('the shared servers run the oldest minor version that the chart accepts', async ({ shared }) => {
  for (const { client } of [shared.management, shared.a, shared.b])
    expect((await client.get('/version')).gitVersion).toContain(OLDEST);
});

test(
  'the demo plays every scene, and says why it has no cloud provider',
  { timeout: 300_000 },
  async ({ onTestFinished }) => {
    const env = { KUBEBUILDER_ASSETS: process.env.KUBEBUILDER_ASSETS, COLUMNS: '500' };
    const { code, stdout, stderr } = await command(['demo'], { env, onFinished: onTestFinished });
    expect([code, code && stderr]).toEqual([0, 0]);
    expect(stdout).toContain(`own API server (${OLDEST}`);
    expectFlannelScenes(stdout);
    for (const name of ['east', 'west'])
      expect(stdout).toMatch(new RegExp(`${name} +cloud-provider-aws +not installed +NoMatchingVersion`));
    expect(stdout).toMatch(new RegExp(`Addon cloud-provider-aws.* Kubernetes ${OLDEST}`));
  },
);
