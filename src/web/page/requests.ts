// The page's requests to its server.
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Fault, TaskStatus } from '../protocol.js';
import { acceptToken, candidateTokens, withQuery, type Params } from './route.js';

export interface Answer<T> {
  value?: T;
  fault?: Fault;
}

const POLL_MS = 400;

export async function call(path: string, init?: RequestInit): Promise<Response> {
  const send = (token: string): Promise<Response> =>
    fetch(`/api/${path}`, { ...init, headers: { authorization: `Bearer ${token}` } });
  const [first = '', second] = candidateTokens();
  let token = first;
  let response = await send(token);
  if (response.status === 401 && second) {
    token = second;
    response = await send(token);
  }
  if (response.status !== 401) acceptToken(token);
  return response;
}

async function ask<T>(path: string, method = 'GET'): Promise<Answer<T>> {
  try {
    const response = await call(path, { method });
    const body: unknown = await response.json();
    return response.ok ? { value: body as T } : { fault: body as Fault };
  } catch {
    return { fault: { forbidden: false, message: '"outfitter ui" does not answer' } };
  }
}

/**
 * An endpoint's answer. It is requested again when `version` changes, but no more than once in `gapMs`.
 * The last answer stays until the next arrives.
 */
export function useAnswer<T>(endpoint: string, params: Params, version: unknown, gapMs = 0): Answer<T> {
  const path = withQuery(endpoint, params);
  const [last, setLast] = useState<Answer<T> & { path?: string }>({});
  const refresh = useRef(() => {});
  useEffect(() => {
    const refresher = createRefresher<T>(path, gapMs, (answer) => setLast({ ...answer, path }));
    refresh.current = refresher.refresh;
    return refresher.stop;
  }, [path, gapMs]);
  useEffect(() => refresh.current(), [path, version]);
  return last.path === path ? last : {};
}

/**
 * Requests `path` on each `refresh`. Refreshes that come during a request, or in the gap after it, share the next
 * request.
 */
function createRefresher<T>(
  path: string,
  gapMs: number,
  onAnswer: (answer: Answer<T>) => void,
): { refresh: () => void; stop: () => void } {
  let isStopped = false;
  let isBusy = false;
  let isDue = false;
  const run = async (): Promise<void> => {
    isBusy = true;
    while (isDue && !isStopped) {
      isDue = false;
      const answer = await ask<T>(path);
      if (!isStopped) onAnswer(answer);
      await new Promise((resolve) => setTimeout(resolve, gapMs));
    }
    isBusy = false;
  };
  return {
    refresh: () => {
      isDue = true;
      if (!isBusy) void run();
    },
    stop: () => {
      isStopped = true;
    },
  };
}

/** A task's status, which is followed while it runs, and the function that starts it. */
export function useTask<T>(endpoint: string): [TaskStatus<T>, (params?: Params) => void] {
  const [status, setStatus] = useState<TaskStatus<T>>({});
  const showAnswer = ({ value, fault }: Answer<TaskStatus<T>>): void => setStatus(value ?? { fault });
  const poll = (): void => void ask<TaskStatus<T>>(endpoint).then(showAnswer);
  useEffect(poll, [endpoint]);
  useEffect(() => {
    const timer = status.running && setTimeout(poll, POLL_MS);
    return () => clearTimeout(timer);
  }, [status]);
  return [status, (params) => void ask<TaskStatus<T>>(withQuery(endpoint, params), 'POST').then(showAnswer)];
}
