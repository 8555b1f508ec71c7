import { pino, type DestinationStream, type Logger } from 'pino';

export type Log = Logger;

/** JSON lines, on standard error unless told otherwise. */
export function createLog(level: string, destination: DestinationStream = pino.destination(2)): Log {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // An error's other properties can contain a request or a whole object.
      serializers: { err: (error: unknown) => (error instanceof Error ? error.stack : String(error)) },
    },
    destination,
  );
}
