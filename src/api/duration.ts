/** Hours, minutes and seconds, such as `1h30m`. */
export const DURATION = /^([0-9]+h)?([0-9]+m)?([0-9]+s)?$/;

export function durationMs(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = (DURATION.exec(text) ?? [])
    .slice(1)
    .map((part) => parseInt(part || '0'));
  return ((hours * 60 + minutes) * 60 + seconds) * 1000;
}
