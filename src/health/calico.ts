// Calico's operator copies its verdict into the conditions of an Installation and of an APIServer. Until it has rendered
// the component it writes no Ready, and only Degraded says why. The general rule would take that for healthy.
import type { KubeObject } from '../api/object.js';
import { checkConditions, conditionWith, type HealthCheck, type HealthResult } from './checks.js';

/** The operator gives a Goldmane and a Whisker no conditions, so those have no check. */
export const CALICO_CHECKS: Record<string, HealthCheck> = {
  'operator.tigera.io/Installation': checkOperatorVerdict,
  'operator.tigera.io/APIServer': checkOperatorVerdict,
};

/** Degraded is not final: the operator also reports it while it waits for a Pod or an IP pool. */
function checkOperatorVerdict(object: KubeObject, quote: Parameters<HealthCheck>[1]): HealthResult | undefined {
  const degraded = conditionWith(object, 'Degraded', 'True');
  if (degraded) return { why: `it is degraded: ${quote(degraded)}` };
  const progressing = conditionWith(object, 'Progressing', 'True');
  if (progressing) return { why: `it is in progress: ${quote(progressing)}` };
  if (conditionWith(object, 'Ready', 'True')) return checkConditions(object, quote);
  return { why: "Calico's operator has not reported it ready" };
}
