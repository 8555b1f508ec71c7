// The least that installing can cost: connect, send the applies in their stages, and make one write to the management
// cluster. It is a process of its own, as the controller is, and is given all that the controller has to work out.
import { once } from 'node:events';
import { connect } from 'node:http2';

const AT_ONCE = 50;
const [{ management, tls, ports, stages, namespace }] = await once(process, 'message');

function apply(session, path, body) {
  const query = '?fieldManager=floor&force=true&fieldValidation=Strict';
  const headers = { ':method': 'PATCH', ':path': path + query, 'content-type': 'application/apply-patch+yaml' };
  return new Promise((resolve, reject) => {
    const stream = session.request(headers).on('error', reject).on('end', resolve);
    stream.on('response', (head) => head[':status'] < 300 || reject(new Error(`${path}: ${head[':status']}`)));
    stream.resume().end(body);
  });
}

const home = connect(management.url, { ca: management.ca, ...management.user });
await once(home, 'connect');
const waiting = [...ports];
const started = performance.now();
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    for (let port = waiting.pop(); port; port = waiting.pop()) {
      const session = connect(`https://127.0.0.1:${port}`, tls);
      for (const stage of stages) await Promise.all(stage.map(({ path, body }) => apply(session, path, body)));
      const status = {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: `floor-${port}` },
        data: { done: 'yes' },
      };
      await apply(home, `/api/v1/namespaces/${namespace}/configmaps/${status.metadata.name}`, JSON.stringify(status));
      session.destroy();
    }
  }),
);
process.send(performance.now() - started, () => process.exit());
