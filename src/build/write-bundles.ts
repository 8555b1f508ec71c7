// Part of `npm run build`: replaces the command and the rendering thread with bundles. Finding and reading their
// hundreds of modules one by one would take `render` and `lint` longer than all of their work.
import { rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const fromRoot = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

await rm(fromRoot('dist/bundled'), { recursive: true, force: true });
await build({
  input: Object.fromEntries(['cli/main', 'render/worker'].map((name) => [name, fromRoot(`src/${name}.ts`)])),
  platform: 'node',
  // These find files of their own, or are seldom loaded.
  external: ['@kubernetes/client-node', 'pino', 'piscina', 'prom-client', 'selfsigned'],
  // Handlebars' main file also loads its tools for source maps and for `require`.
  resolve: { alias: { handlebars: 'handlebars/dist/handlebars.min.js' } },
  // The chunks lie as deep in dist/ as every module does, so paths from `import.meta.url` hold.
  output: { dir: fromRoot('dist'), chunkFileNames: 'bundled/[name].js' },
});
