import { Command, InvalidArgumentError, Option } from 'commander';
import type { LabelSelector } from '../../api/fields.js';
import { parseSelector } from '../../api/selector.js';
import type { Mirror } from '../../manifests/mirrors.js';
import { certificates, mirror, namespaceName, repeated } from './flag-values.js';

export interface ServerFlags {
  kubeconfig?: string;
  context?: string;
  proxyApiServers?: boolean;
  namespace?: string;
  allNamespaces?: boolean;
}

export interface RenderingFlags extends ServerFlags {
  filename: string[];
  catalog?: [name: string, folder: string][];
  source?: [name: string, folder: string][];
  selector?: LabelSelector;
  cluster?: string[];
  registryMirror?: Mirror[];
  caFile?: string;
  showSecrets?: boolean;
  output?: string;
}

export const PROXY_HELP = 'reach API servers through $HTTPS_PROXY, except those in $NO_PROXY';

/** A command that has the flags and help sections which several commands share. Its subcommands have them too. */
export class CliCommand extends Command {
  override createCommand(name?: string): CliCommand {
    return new CliCommand(name);
  }

  serverOptions(namespace = "namespace to use (default: the context's)"): this {
    return this.option('-n, --namespace <name>', namespace, namespaceName)
      .option('--kubeconfig <file>', 'kubeconfig of the management cluster (default: $KUBECONFIG, ~/.kube/config)')
      .option('--context <name>', 'kubeconfig context to use')
      .option('--proxy-api-servers', PROXY_HELP);
  }

  renderingOptions(): this {
    return this.addOption(filenameOption().default([], 'none, with --source'))
      .hook('preAction', (command) => {
        const { filename, source } = command.opts<RenderingFlags>();
        if (filename.length === 0 && !source)
          command.error(`error: required option '${filenameOption().flags}' not specified`);
      })
      .addOption(new Option('-R, --recursive').hideHelp())
      .catalogOption()
      .option('--cluster <name>', 'only this Cluster, as NAME or NAMESPACE/NAME (repeatable)', repeated(String))
      .selectorOption()
      .option('--show-secrets', 'show values that come from Secrets')
      .downloadOptions()
      .serverOptions('namespace for objects that specify none');
  }

  downloadOptions(): this {
    return this.option(
      '--registry-mirror <from=to>',
      "redirect charts and images (default: the controller's)",
      repeated(mirror),
    ).caFileOption();
  }

  caFileOption(): this {
    return this.option(
      '--ca-file <file>',
      'extra CA certificates for chart repositories and Git servers',
      certificates,
    );
  }

  catalogOption(): this {
    const description = 'use a local folder in place of the named AddonCatalog (repeatable)';
    return this.option('--catalog <name=folder>', description, repeated(namedFolder)).option(
      '--source <name=folder>',
      "use a local checkout in place of the named Directory source (repeatable; default: the files' checkout)",
      repeated(namedFolder),
    );
  }

  selectorOption(): this {
    return this.option('-l, --selector <labels>', 'only Clusters that match, e.g. tier=canary,zone!=b', labelSelector);
  }

  outputOption(...more: string[]): this {
    return this.addOption(new Option('-o, --output <format>', 'output format').choices(['json', 'yaml', ...more]));
  }

  examples(...lines: string[]): this {
    return this.addHelpText('after', `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`);
  }
}

export function filenameOption(): Option {
  return new Option('-f, --filename <path...>', 'files, folders (read recursively), or - for standard input');
}

export function namedFolder(text: string): [string, string] {
  const [, name, folder] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (name && folder) return [name, folder];
  throw new InvalidArgumentError('It must be NAME=FOLDER.');
}

function labelSelector(text: string): LabelSelector {
  const selector = parseSelector(text);
  if (selector) return selector;
  throw new InvalidArgumentError('It must be labels such as a=b, a!=b, a, !a or "a in (b,c)".');
}
