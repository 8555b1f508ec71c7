import type { Limits } from '../api/limits.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { Catalog } from '../manifests/job.js';
import { decodeText } from '../manifests/text.js';
import { lineInAddon, type CatalogFiles } from '../sources/catalog/format.js';

/** The mistakes in the add-ons' `healthChecks`. The CEL library is loaded only if there is a check. */
export async function healthCheckProblems(catalog: Catalog, files: CatalogFiles, limits: Limits): Promise<Problem[]> {
  // All versions of an add-on have the same checks.
  const withChecks = [...catalog]
    .map(([name, [first]]) => ({ file: `${name}/addon.yaml`, checks: first?.healthChecks ?? [] }))
    .filter(({ checks }) => checks.length > 0);
  if (withChecks.length === 0) return [];
  const evaluator = new (await import('../health/cel/checks.js')).CheckEvaluator();
  return withChecks.flatMap(({ file, checks }) =>
    evaluator.faultsOf(checks).map(({ index, field, message: detail }): Problem => {
      const line = lineInAddon(decodeText(files.get(file) ?? new Uint8Array()), ['healthChecks', index, field], limits);
      const message = `${file}, line ${line}: ${detail}`;
      return { ...newProblem('InvalidHealthCheck', message), detail, origin: { file, line } };
    }),
  );
}
