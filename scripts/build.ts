// `npm run build`: bundles the command, its workers and the web view's page into dist/. Loading hundreds of modules one by
// one would take longer than the real work of `render` and `lint`.
import { cp, readFile, rm } from 'node:fs/promises';
import { build } from 'rolldown';
import { packageFile } from '../src/lib/package-files.js';

await rm(packageFile('dist'), { recursive: true, force: true });
await build({
  input: {
    'cli/main': packageFile('src/commands/main.ts'),
    'workers/render': packageFile('src/render/worker.ts'),
    'workers/cel': packageFile('src/health/cel/worker.ts'),
  },
  platform: 'node',
  // These packages load their own files at run time, or are rarely imported.
  external: ['pino', 'piscina', 'prom-client', 'selfsigned', 'undici'],
  resolve: {
    alias: {
      // Handlebars' main file also loads its tools for source maps and for `require`.
      handlebars: 'handlebars/dist/handlebars.min.js',
      // Only KubeConfig is used. The whole library takes a second and 70 MiB to load.
      '@kubernetes/client-node': packageFile('node_modules/@kubernetes/client-node/dist/config.js'),
      'node-fetch': packageFile('scripts/node-fetch.ts'),
    },
  },
  // config.js imports the index of the generated API classes, which would bring all of them in.
  treeshake: { moduleSideEffects: [{ test: /client-node[\\/]dist[\\/]gen[\\/]/, sideEffects: false }] },
  // `packageFile` counts on every file being one folder deep in dist/.
  output: { dir: packageFile('dist'), chunkFileNames: 'chunks/[name].js' },
});

// The web view's page. Preact is only in this bundle, which Node.js serves and never loads.
await cp(packageFile('src/web/page/static'), packageFile('dist/web/assets'), { recursive: true });
const preactLicence = await readFile(packageFile('node_modules/preact/LICENSE'), 'utf8');
await build({
  input: packageFile('src/web/page/main.tsx'),
  platform: 'browser',
  tsconfig: packageFile('src/web/page/tsconfig.json'),
  output: {
    file: packageFile('dist/web/assets/app.js'),
    minify: true,
    postBanner: `/*! Includes Preact.\n\n${preactLicence}*/`,
  },
});
