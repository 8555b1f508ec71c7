// When a wave's maintenance windows are open. Times are epoch milliseconds.
import { Cron } from 'croner';
import { timestamp } from '../api/conditions.js';
import { durationMs } from '../api/duration.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { MaintenanceWindow, RolloutSpec } from '../api/rollout.js';
import { firstFew, messageOf } from '../lib/text.js';

/** No window is open. `opensAt` is absent if a window is invalid, since none opens until that is corrected. */
export interface ClosedWindows {
  opensAt?: number;
}

export interface WindowFault {
  /** The path of the faulty field, starting at `spec.rollout`. */
  path: ['waves', number, 'windows', number, keyof MaintenanceWindow];
  message: string;
}

/** A timer does not follow the wall clock, and cannot be set a month ahead. So a long wait is taken in steps. */
const MAX_WAIT_MS = 10 * 60_000;

/**
 * Says until when the windows are closed, or returns undefined if an update may start now. A window includes its start
 * and not its end, and its duration is elapsed time, whatever the local clock does.
 */
export function closedAt(windows: readonly MaintenanceWindow[], now: number): ClosedWindows | undefined {
  if (windows.length === 0) return undefined;
  if (windows.some((window) => findFault(window))) return {};
  // The first start that is less than a duration ago is that of the open window, or else of the next.
  const opensAt = Math.min(...windows.map((window) => startAfter(window, now - durationMs(window.duration))));
  return opensAt <= now ? undefined : { opensAt };
}

/** When to look at a closed window again. */
export function recheckAt({ opensAt = Infinity }: ClosedWindows, now: number): number {
  return Math.min(opensAt, now + MAX_WAIT_MS);
}

/** Describes the next opening, in words that follow "waits for". */
export function describeClosed({ opensAt }: ClosedWindows): string {
  return opensAt === undefined
    ? 'an invalid window to be corrected'
    : `the next window, which opens at ${timestamp(new Date(opensAt))}`;
}

/** The API server cannot check a schedule or a time zone, so the controller and `lint` do. */
export function findWindowFaults({ waves = [] }: RolloutSpec = {}): WindowFault[] {
  const faults: WindowFault[] = [];
  for (const [waveIndex, { name, windows = [] }] of waves.entries()) {
    for (const [index, window] of windows.entries()) {
      const fault = findFault(window);
      if (!fault) continue;
      const [field, why] = fault;
      const message = `wave ${name}, windows[${index}]: the ${field} ${JSON.stringify(window[field])} ${why}`;
      faults.push({ path: ['waves', waveIndex, 'windows', index, field], message });
    }
  }
  return faults;
}

export function checkWindows(rollout: RolloutSpec | undefined): Problem | undefined {
  const faults = findWindowFaults(rollout).map(({ message }) => message);
  if (faults.length === 0) return undefined;
  return newProblem('InvalidWindow', `A wave with an invalid window gets no updates. In ${firstFew(faults)}`);
}

function findFault(window: MaintenanceWindow): [field: keyof MaintenanceWindow, why: string] | undefined {
  const { schedule, duration, timeZone = 'UTC' } = window;
  if (durationMs(duration) === 0) return ['duration', 'must be longer than 0s'];
  if (!isTimeZone(timeZone)) return ['timeZone', 'is not an IANA time zone, such as Europe/Berlin'];
  if (schedule.includes('TZ=')) return ['schedule', 'must not name a time zone: use timeZone'];
  // Croner would also take seconds, years and a single date, none of which a CronJob does.
  if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4})$/.test(schedule.trim()))
    return ['schedule', 'must have five fields: minute, hour, day of month, month and day of week'];
  if (/^[^@].*[a-z]{4}/i.test(schedule.trim()))
    return ['schedule', 'is not valid: a name has three letters, such as SAT'];
  try {
    return startAfter(window, 0) === Infinity ? ['schedule', 'names no day that exists'] : undefined;
  } catch (error) {
    return ['schedule', `is not valid: ${messageOf(error).replace(/^CronPattern: |\.$/g, '')}`];
  }
}

function isTimeZone(timeZone: string): boolean {
  // Intl also takes abbreviations such as IST and CST, each of which means several zones.
  if (/^(?!CET|EET|WET|MET|EST|MST|HST|GMT|UTC|UCT|PRC|ROC|ROK)[A-Z]{3}$/i.test(timeZone)) return false;
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

/** Given no function to run, a Cron starts no timer. `sloppyRanges` admits 5/20, as a CronJob does. */
function startAfter({ schedule, timeZone = 'UTC' }: MaintenanceWindow, time: number): number {
  const cron = new Cron(schedule.trim(), { timezone: timeZone, sloppyRanges: true });
  return cron.nextRun(new Date(time))?.getTime() ?? Infinity;
}
