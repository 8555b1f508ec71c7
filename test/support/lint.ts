import { DEFAULT_LIMITS } from '../../src/api/limits.js';
import { lint } from '../../src/commands/lint/lint.js';
import { readFiles } from '../../src/workspace/files.js';
import { Proposal } from '../../src/workspace/proposal.js';
import { folderOf } from './command.js';
import { API, manifests } from './scenario.js';

/** What `lint` finds in a set with this spec, which selects the label `a: b`, beside other objects and files. */
export async function lintOf(spec, others: object[] = [], files = {}) {
  const usual = { clusterSelector: { matchLabels: { a: 'b' } }, strategy: 'Reconcile' };
  const set = { apiVersion: API, kind: 'ClusterResourceSet', metadata: { name: 'set' }, spec: { ...usual, ...spec } };
  const limits = { ...DEFAULT_LIMITS, maxHealthCheckMs: 60_000 };
  const folder = folderOf({ 'all.yaml': manifests(set, ...others), ...files });
  return lint(new Proposal(await readFiles([folder], limits), 'default'), new Map(), limits);
}
