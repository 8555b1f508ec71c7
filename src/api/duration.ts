/** Hours, minutes and seconds, such as `1h30m`. */
export const DURATION = /^([0-9]+h)?([0-9]+m)?([0-9]+s)?$/;

export function durationMs(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = (DURATION.exec(text) ?? [])
    .slice(1)
    .map((part) => parseInt(part || '0'));
  return ((hours * 60 + minutes) * 60 + seconds) * 1000;
}

/** In the largest unit that is not zero, and the next one. */
export function durationText(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  const parts = [
    [Math.floor(seconds / 86_400), 'd'],
    [Math.floor(seconds / 3600) % 24, 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ] as const;
  const first = parts.findIndex(([amount]) => amount > 0);
  return first === -1
    ? '0s'
    : parts
        .slice(first, first + 2)
        .map(([amount, unit]) => (amount > 0 ? `${amount}${unit}` : ''))
        .join('');
}
