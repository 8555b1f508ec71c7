import { InvalidArgumentError, Option, type Command } from 'commander';
import type { LabelSelector } from '../api/fields.js';
import type { Mirror } from '../render/mirrors.js';
import { certificates, mirror, namespaceName, repeated } from './flag-values.js';

export interface ServerFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
}

export interface RenderingFlags extends ServerFlags {
  filename: string[];
  catalog?: [name: string, folder: string][];
  selector?: LabelSelector;
  cluster?: string[];
  registryMirror?: Mirror[];
  caFile?: string;
  showSecrets?: boolean;
  output?: string;
}

export function withServer(command: Command, namespace = "the namespace (default: the context's)"): Command {
  return command
    .option('-n, --namespace <name>', namespace, namespaceName)
    .option('--kubeconfig <file>', 'the management cluster (default: $KUBECONFIG, ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context to use");
}

export function withRendering(command: Command): Command {
  command
    .addOption(filenameOption().makeOptionMandatory())
    .addOption(new Option('-R, --recursive').hideHelp())
    .addOption(catalogOption())
    .option('--cluster <name>', 'this Cluster alone, as NAME or NAMESPACE/NAME; may be repeated', repeated(String))
    .addOption(selectorOption())
    .option('--show-secrets', 'do not hide what comes from Secrets')
    .option('--registry-mirror <from=to>', "as the controller's (default: those of its Deployment)", repeated(mirror))
    .option('--ca-file <file>', 'more CAs for chart repositories and Git servers', certificates);
  return withServer(command, 'the namespace for objects that name none');
}

export function filenameOption(): Option {
  return new Option('-f, --filename <path...>', 'files, folders with all below them, or - for standard input');
}

export function catalogOption(): Option {
  return new Option('--catalog <name=folder>', 'a folder to take for that AddonCatalog; may be repeated').argParser(
    repeated(namedFolder),
  );
}

export function selectorOption(description = 'the Clusters with these labels, such as tier=canary,zone!=b'): Option {
  return new Option('-l, --selector <labels>', description).argParser(labelSelector);
}

export function outputOption(...more: string[]): Option {
  return new Option('-o, --output <format>', 'the format').choices(['json', 'yaml', ...more]);
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

function namedFolder(text: string): [string, string] {
  const [, name, folder] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (name && folder) return [name, folder];
  throw new InvalidArgumentError('It must be NAME=FOLDER.');
}

/** kubectl's forms: `a=b`, `a!=b`, `a`, `!a`, `a in (b,c)` and `a notin (b,c)`. */
function labelSelector(text: string): LabelSelector {
  const matchExpressions = text
    .split(/,(?![^(]*\))/)
    .map((term): NonNullable<LabelSelector['matchExpressions']>[number] => {
      const [, not, key, sign, value, word, list] =
        /^(!)?\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.,\s-]*)\))?$/.exec(term.trim()) ?? [];
      if (!key || (not && (sign ?? word)))
        throw new InvalidArgumentError('It must be labels such as a=b, a!=b, a, !a or "a in (b,c)".');
      if (!sign && !word) return { key, operator: not ? 'DoesNotExist' : 'Exists' };
      const values = (value ?? list ?? '').split(',').map((one) => one.trim());
      return { key, operator: sign === '!=' || word === 'notin' ? 'NotIn' : 'In', values };
    });
  return { matchExpressions };
}
