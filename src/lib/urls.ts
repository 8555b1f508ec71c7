/** The look-behind prevents quadratic time when a long run of slashes is not at the end. */
export function withoutFinalSlashes(text: string): string {
  return text.replace(/(?<!\/)\/+$/, '');
}

/** The server of a URL, or of Git's `user@host:path`. */
export function hostOf(url: string): string {
  return (URL.canParse(url) && new URL(url).host) || url.replace(/^[^@]*@|:.*$/g, '');
}
