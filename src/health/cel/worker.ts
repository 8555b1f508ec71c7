// The program that EvaluatorProcess runs. It answers each task with one reply, and ends when its parent does.
import { createContext, Script } from 'node:vm';
import type { CustomCheck } from '../../api/health-checks.js';
import type { JsonObject } from '../../lib/json.js';
import { CheckEvaluator, type CheckFault, type Verdict } from './checks.js';

export interface Evaluation {
  check: CustomCheck;
  object: JsonObject;
  sensitive: boolean;
}

export type CelTask = { checks: CustomCheck[] } | Evaluation;

export interface Reply {
  /** There is no result if the time was up. */
  result?: { faults: CheckFault[] } | Verdict;
  cpuMs: number;
}

const evaluator = new CheckEvaluator();
const context = createContext();
const script = new Script('work()');

// The time is measured here, so that neither this program's start nor a busy parent counts against an expression.
process.on('message', ({ task, timeout }: { task: CelTask; timeout: number }) => {
  const before = process.cpuUsage();
  context['work'] = (): Reply['result'] =>
    'checks' in task
      ? { faults: evaluator.faultsOf(task.checks) }
      : evaluator.evaluate(task.check, task.object, task.sensitive);
  let result: Reply['result'];
  try {
    result = script.runInContext(context, { timeout }) as Reply['result'];
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
  }
  const { user, system } = process.cpuUsage(before);
  process.send?.({ result, cpuMs: (user + system) / 1000 } satisfies Reply);
});
