import { setImmediate as settle } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ApiError } from '../../../src/kube/errors.js';
import { BackgroundTask } from '../../../src/web/task.js';

const NOW = '2030-01-02T03:04:05.000Z';
const newTask = () => new BackgroundTask(() => Date.parse(NOW));
const forever = () => new Promise(() => {});

test.for([
  ['has only started', forever, { running: { done: 0, total: 0 } }],
  [
    'reports progress',
    async (progress) => {
      progress(2, 5);
      await forever();
    },
    { running: { done: 2, total: 5 } },
  ],
  ['succeeds', async () => 'result', { finished: { time: NOW, result: 'result' } }],
  ['fails', () => Promise.reject(new Error('broken')), { fault: { forbidden: false, message: 'broken' } }],
  [
    'lacks a right',
    () => Promise.reject(new ApiError(403, { message: 'not for you' })),
    { fault: { forbidden: true, message: expect.stringContaining('not for you') } },
  ],
])('the status of a task that %s', async ([, work, expected]: any) => {
  const task = newTask();
  expect(task.status).toEqual({});
  task.start(work);
  await settle();
  expect(task.status).toEqual(expected);
});

test('a task can start again once it has ended, and not before', async () => {
  const task = newTask();
  task.start(async () => 'first');
  expect(() => task.start(forever)).toThrow('A check is running already');
  await settle();
  expect(task.start(forever)).toEqual({ running: { done: 0, total: 0 } });
});
