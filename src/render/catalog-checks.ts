// Finds the mistakes in the CEL of a catalog's add-ons. The CEL library is loaded only if there is any.
import type { Limits } from '../api/limits.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { CheckEvaluator } from '../health/cel/checks.js';
import type { AddonVersion, Catalog } from '../manifests/job.js';
import { decodeText } from '../manifests/text.js';
import type { Path } from '../manifests/yaml/reader.js';
import { lineInAddon, type CatalogFiles } from '../sources/catalog/format.js';

interface ExpressionFault {
  reason: Problem['reason'];
  /** The field in addon.yaml. */
  path: Path;
  detail: string;
}

/** The mistakes in the add-ons' `healthChecks` and `prerequisites`. */
export async function expressionProblems(catalog: Catalog, files: CatalogFiles, limits: Limits): Promise<Problem[]> {
  const problems: Problem[] = [];
  // All versions of an add-on have the same expressions.
  for (const [name, [addon]] of catalog) {
    if (!addon?.healthChecks?.length && !addon?.prerequisites?.length) continue;
    const evaluator = new (await import('../health/cel/checks.js')).CheckEvaluator();
    const file = `${name}/addon.yaml`;
    for (const { reason, path, detail } of findFaults(evaluator, addon)) {
      const line = lineInAddon(decodeText(files.get(file) ?? new Uint8Array()), path, limits);
      problems.push({ ...newProblem(reason, `${file}, line ${line}: ${detail}`), detail, origin: { file, line } });
    }
  }
  return problems;
}

function findFaults(
  evaluator: CheckEvaluator,
  { healthChecks = [], prerequisites = [] }: AddonVersion,
): ExpressionFault[] {
  const faults: ExpressionFault[] = [];
  for (const { index, field, message } of evaluator.faultsOf(healthChecks))
    faults.push({ reason: 'InvalidHealthCheck', path: ['healthChecks', index, field], detail: message });
  for (const [index, { rule }] of prerequisites.entries()) {
    for (const { message } of evaluator.faultsOf([{ apiVersion: 'v1', current: rule }])) {
      const detail = message.replace('healthChecks[0].current', `prerequisites[${index}].rule`);
      faults.push({ reason: 'InvalidCatalog', path: ['prerequisites', index, 'rule'], detail });
    }
  }
  return faults;
}
