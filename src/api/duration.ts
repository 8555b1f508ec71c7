/** Hours, minutes and seconds, such as `1h30m`. */
export const DURATION = /^([0-9]+h)?([0-9]+m)?([0-9]+s)?$/;

export function durationMs(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = (DURATION.exec(text) ?? [])
    .slice(1)
    .map((part) => parseInt(part || '0'));
  return ((hours * 60 + minutes) * 60 + seconds) * 1000;
}

/** Formats a duration in its two largest units, such as `2d3h`. */
export function durationText(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  const parts = [
    [Math.floor(seconds / 86_400), 'd'],
    [Math.floor(seconds / 3600) % 24, 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ] as const;
  const first = parts.findIndex(([amount]) => amount > 0);
  if (first === -1) return '0s';
  const shown = parts.slice(first, first + 2).filter(([amount]) => amount > 0);
  return shown.map(([amount, unit]) => `${amount}${unit}`).join('');
}
