/** The look-behind keeps the time linear when a long run of slashes is not at the end. */
export function withoutFinalSlashes(text: string): string {
  return text.replace(/(?<!\/)\/+$/, '');
}
