// A command evaluates CEL on its own thread, as it runs templates. The controller has processes for that.
import { runInNewContext } from 'node:vm';
import { overLimit, type Limits } from '../api/limits.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { Verdict } from '../health/cel/checks.js';
import type { Evaluation } from '../health/cel/worker.js';

export async function evaluateHere(
  { check, object, sensitive }: Evaluation,
  limits: Limits,
): Promise<Verdict | Problem> {
  const { CheckEvaluator } = await import('../health/cel/checks.js');
  const work = (): Verdict => new CheckEvaluator().evaluate(check, object, sensitive);
  try {
    return runInNewContext('work()', { work }, { timeout: limits.maxHealthCheckMs }) as Verdict;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    return newProblem('CheckFailed', overLimit('maxHealthCheckMs', limits));
  }
}
