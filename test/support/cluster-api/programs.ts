// Makers' programs whose paths come from the environment. docs/dev/testing.md lists the variables.
import { networkInterfaces } from 'node:os';

/** Why the programs that these variables name cannot run here, if they cannot. */
function whyNotRun(variables: string[]) {
  const unset = variables.filter((name) => !process.env[name]);
  if (unset.length > 0) return `${unset.join(', ')} not set: see docs/dev/testing.md`;
  if (Object.keys(networkInterfaces()).some((name) => name !== 'lo'))
    return 'these programs bind every address. `npm run test:capi` gives them a network namespace with only loopback';
  return undefined;
}

/** Whether the tests of `subject` are skipped. If they are, it says why. */
export function isSkipped(subject, variables: string[]) {
  const cause = whyNotRun(variables);
  if (cause) console.warn(`The tests beside ${subject} are skipped: ${cause}`);
  return cause !== undefined;
}
