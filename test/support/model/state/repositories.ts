// A sequence's chart repository and Git repository. They are written without Helm or a checkout, which would cost too much.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { create } from 'tar';
import { stringify } from 'yaml';
import { Remotes, writeTree } from '../../remotes.js';
import { mustRun } from '../../run.js';

export class Repositories extends Remotes {
  private readonly versions: object[] = [];
  private held: Promise<void> | undefined;
  private holdsCharts = false;
  /** If set, each file of a commit is encrypted with it. */
  key: any;

  get chartsUrl() {
    return `${this.url}/charts`;
  }

  override get gitUrl() {
    return `${this.url}/folders.git`;
  }

  /**
   * No request is answered until the returned function is called. A chart of an exact version should be left out: no copy
   * of it is old, and a reconcile waits for its download.
   */
  hold(includesCharts: boolean) {
    this.holdsCharts = includesCharts;
    let release = () => {};
    this.held = new Promise((resolve) => (release = resolve));
    return release;
  }

  override async serve(request, response) {
    if (this.holdsCharts || !request.url.startsWith('/charts/')) await this.held;
    return super.serve(request, response);
  }

  /** Adds a version of the chart `app`. */
  addChart(files, version) {
    const archive = `app-${version}.tgz`;
    const file = join(this.folder, 'charts', archive);
    writeTree(this.folder, { app: null });
    writeTree(join(this.folder, 'app'), files);
    mkdirSync(join(this.folder, 'charts'), { recursive: true });
    create({ file, cwd: this.folder, gzip: true, portable: true, sync: true }, ['app']);
    const digest = createHash('sha256').update(readFileSync(file)).digest('hex');
    this.versions.push({ name: 'app', version, urls: [archive], digest });
    this.writeIndex(this.versions);
  }

  /** Takes the newest version out of the index, until the returned function is called. */
  hideNewestChart() {
    this.writeIndex(this.versions.slice(0, -1));
    return () => this.writeIndex(this.versions);
  }

  indexRequests() {
    return this.requests.filter((path) => path.endsWith('/index.yaml')).length;
  }

  /** Commits the files on the branch `main`. */
  async commit(plain: Record<string, string>) {
    const files = { ...plain };
    for (const path of this.key ? Object.keys(files) : [])
      files[path] = await this.key.encrypt(plain[path], { only: '^(stamp|level)$' });
    const repository = join(this.folder, 'folders.git');
    const isFirst = !existsSync(repository);
    const options = { env: this.env };
    if (isFirst) await mustRun('git', ['init', '--bare', '--template=', '--initial-branch=main', repository], options);
    const input = [
      'commit refs/heads/main',
      'committer Test <test@example.com> now',
      'data 6\nChange',
      ...(isFirst ? [] : ['from refs/heads/main^0']),
      ...Object.entries(files).map(([path, text]) => `M 644 inline ${path}\ndata ${Buffer.byteLength(text)}\n${text}`),
    ].join('\n');
    await mustRun('git', ['-C', repository, 'fast-import', '--quiet', '--date-format=now'], { ...options, input });
  }

  private writeIndex(versions) {
    writeTree(this.folder, { 'charts/index.yaml': stringify({ apiVersion: 'v1', entries: { app: versions } }) });
  }
}
