import type { HistoryChange } from '../api/history.js';

/** How the web view words each reason. The page's bundle has this file, so it imports only types. */
export const REASON_LABELS: Record<HistoryChange['reason'], string> = {
  Install: 'Installed',
  NewRevision: 'New revision',
  Rollback: 'Rolled back',
  KubernetesUpgrade: 'Kubernetes upgrade',
  ClusterInputs: "Cluster's inputs changed",
  DriftRepair: 'Drift repaired',
  Prune: 'Pruned',
  Uninstall: 'Uninstalled',
};
