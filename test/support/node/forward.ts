import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { findAllPrograms } from '../../../src/sandbox/programs.js';
import { SYSTEM_PATH } from './isolated.js';
import { DEBIAN } from './requirements.js';

/** Forwards a loopback port to `port` in the network namespace of the process `pid`. It opens no way out of there. */
export async function forward(pid, port) {
  const { busybox } = findAllPrograms(['busybox'], [join(DEBIAN, 'bin'), join(DEBIAN, 'usr/bin')])!;
  const server = createServer({ noDelay: true }, (socket) => {
    const relay = spawn('nsenter', [`--target=${pid}`, '--net', busybox, 'nc', '127.0.0.1', `${port}`], {
      env: { PATH: SYSTEM_PATH.join(':') },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    socket.pipe(relay.stdin).on('error', () => socket.destroy());
    relay.stdout.pipe(socket);
    socket.on('error', () => {}).on('close', () => relay.kill());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `https://127.0.0.1:${(server.address() as any).port}`, close: () => server.close() };
}
