// The steps of a migration as lines for a shell. Names come from users' files, so each is quoted.
import type { Procedure, Step, WrittenName } from './conversion.js';

/** kubectl for the management cluster. Plain `kubectl` is for the cluster that was read, which may be the same. */
export const ON_MANAGEMENT = 'kubectl --kubeconfig "$MANAGEMENT"';

export const SHOW_DIFF: Step = {
  text: 'Do what the notes ask for, and look at the diff of these sets. Labels and generated values aside, it should show nothing.',
  // Differences give the status 1.
  commands: ['outfitter diff --kubeconfig "$MANAGEMENT" -f "$SETS" || [ $? = 1 ]'],
};

export const APPLY_SETS = `${ON_MANAGEMENT} apply --server-side -f "$SETS"`;

const PREAMBLE = `#!/bin/sh
# Moves over to the sets beside this file. Read it first. It asks before each step, and stops at the first failure.
# kubectl's current context must be the cluster that was migrated. MANAGEMENT is the management cluster's kubeconfig file.
set -eu
: "\${MANAGEMENT:?set it to the kubeconfig file of the management cluster}"
SETS=$(dirname "$0")/sets

step() {
  printf '\\n%s\\nType yes to go on, or skip: ' "$1"
  read -r answer || exit 1
  [ "$answer" = yes ] || [ "$answer" = skip ] || exit 1
  [ "$answer" = yes ]
}

# on_cluster NAMESPACE NAME ARGUMENTS: kubectl for a Cluster of the management cluster.
on_cluster() (
  file=$(mktemp)
  trap 'rm -f "$file"' EXIT
  ${ON_MANAGEMENT} -n "$1" get secret "$2-kubeconfig" -o 'go-template={{base64decode .data.value}}' >"$file"
  shift 2
  kubectl --kubeconfig "$file" "$@"
)
`;

export function quote(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** The start of a command for the namespace, on the Cluster `home` or else on the cluster that was read. */
export function kubectl({ namespace, home }: { namespace?: string; home?: string }): string {
  const program = home === undefined ? 'kubectl' : `on_cluster ${home.split('/').map(quote).join(' ')}`;
  return namespace ? `${program} -n ${quote(namespace)}` : program;
}

/** One command for each object, without repeats. `command` gets the object's name in quotes. */
export function kubectlLines<T extends WrittenName & { home?: string }>(
  objects: T[],
  command: (name: string, object: T) => string,
): string[] {
  return [...new Set(objects.map((object) => `${kubectl(object)} ${command(quote(object.name), object)}`))];
}

/** One command for each namespace. */
export function waitForSets(sets: WrittenName[]): string[] {
  return [...new Set(sets.map(({ namespace }) => namespace))].map((namespace) => {
    const names = sets.filter((set) => set.namespace === namespace).map(({ name }) => quote(name));
    const where = namespace ? ` -n ${quote(namespace)}` : '';
    return `outfitter status --kubeconfig "$MANAGEMENT"${where} --wait ${names.join(' ')}`;
  });
}

export function toScript(procedures: Procedure[]): string {
  const blocks = procedures.flatMap(({ title, steps }) =>
    steps.map(({ text, guards = [], commands = [':'] }, index) => {
      const lines = [...guards, ...commands].map((line) => `  ${line}\n`).join('');
      return `if step ${quote(`${title}, step ${index + 1}. ${text}`)}; then\n${lines}fi\n`;
    }),
  );
  return [PREAMBLE, ...blocks].join('\n');
}
