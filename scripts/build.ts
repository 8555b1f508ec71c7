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
  external: ['@kubernetes/client-node', 'pino', 'piscina', 'prom-client', 'selfsigned', 'undici'],
  // Handlebars' main file also loads its tools for source maps and for `require`.
  resolve: { alias: { handlebars: 'handlebars/dist/handlebars.min.js' } },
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
