import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs';

const NEWLINE = 0x0a;

/** An API server's audit log. Tests poll it and it grows to many megabytes, so a search resumes where it last stopped. */
export class AuditLog {
  private readonly searches = new Map<string, { offset: number; requests: any[] }>();

  constructor(private readonly file: string) {}

  /** The controller's requests whose entry holds `text`. */
  requests(text: string): any[] {
    const search = this.searches.get(text) ?? { offset: 0, requests: [] };
    this.searches.set(text, search);
    const lines = this.wholeLinesFrom(search.offset);
    search.offset += lines.length;
    for (let at = lines.indexOf(text); at !== -1 && at < lines.length;) {
      const end = lines.indexOf(NEWLINE, at);
      const event = JSON.parse(lines.toString('utf8', lines.lastIndexOf(NEWLINE, at) + 1, end));
      if (event.userAgent === 'outfitter') search.requests.push(requestOf(event));
      at = lines.indexOf(text, end + 1);
    }
    return [...search.requests];
  }

  private wholeLinesFrom(offset: number): Buffer {
    if (!existsSync(this.file)) return Buffer.alloc(0);
    const descriptor = openSync(this.file, 'r');
    try {
      const buffer = Buffer.allocUnsafe(fstatSync(descriptor).size - offset);
      const read = buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, offset));
      return read.subarray(0, read.lastIndexOf(NEWLINE) + 1);
    } finally {
      closeSync(descriptor);
    }
  }
}

const requestOf = ({ verb, objectRef, user, requestURI, responseStatus }) => ({
  verb,
  ...objectRef,
  user: user.username,
  uri: requestURI,
  code: responseStatus?.code,
});
