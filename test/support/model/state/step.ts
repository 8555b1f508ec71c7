// What the files of steps have in common.
import type { Fleet } from './fleet.js';

export interface Step {
  /** For the report of a failure. */
  name: string;
  /** How often it is drawn, beside the others that can be taken. 0: it cannot be taken now. */
  weight: number;
  /** What the user does. The controller may be down meanwhile, so this waits for nothing that it does. */
  act(): Promise<unknown>;
  /** The rest of the step, with the controller running. The fleet settles afterwards. */
  finish?(): Promise<unknown>;
}

/** What the steps are drawn from. `cluster` is the one that a step on a single cluster takes. */
export interface Draw {
  fleet: Fleet;
  random;
  cluster: Fleet['canary'];
  /** The controller will be down while the user acts. */
  isOutage: boolean;
}
