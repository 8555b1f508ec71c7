import { expect } from 'vitest';

export function expectDemoOutput(stdout) {
  expectFlannelScenes(stdout);
  for (const name of ['east', 'west'])
    expect(stdout).toMatch(new RegExp(`${name} +cloud-provider-aws +\\S+:v1\\.\\d+\\.\\d+ +--cluster-name=${name}`));
}

/** What the demo shows on any version of Kubernetes. */
export function expectFlannelScenes(stdout) {
  expect(stdout).toMatch(/east +flannel +flannel:v0\.28\.9 +Network 10\.10\.0\.0\/16/);
  expect(stdout).toMatch(/west +flannel +flannel:v0\.28\.9 +Network 10\.20\.0\.0\/16/);
  expect(stdout).toContain('Kubelets do not run');
  expect(stdout).toMatch(/Drift repaired: west had its DaemonSet back after \d+ ms/);
  expect(stdout).toMatch(
    /Rollout halted at wave canary[^]*minReadySeconds[^]*east +(\w{10}) +ApplyFailed\nwest +\1 +WaitingForRollout/,
  );
}
