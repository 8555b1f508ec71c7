// Stands for node-fetch in the bundle. @kubernetes/client-node's KubeConfig imports it for requests that Outfitter never
// makes through it, and on Node.js 22 and later it would put a deprecation warning into the controller's log.
export const { Headers } = globalThis;
export default fetch;
