import type { Argument, Option } from 'commander';
import { createProgram } from '../src/commands/program.js';
import type { CliCommand } from '../src/commands/shared/cli-command.js';

/** A command that can be run, with the words that call it, such as `outfitter rollout undo`. */
interface Runnable {
  name: string;
  command: CliCommand;
}

/** The contents of docs/reference/commands.md. */
export function commandReference(): string {
  const commands = listRunnable(createProgram('outfitter'), 'outfitter');
  const overview = commands.map(({ name, command }) => [
    `[\`${name}\`](#${name.replaceAll(' ', '-')})`,
    escapeText(command.summary() || command.description()),
  ]);
  const blocks = [
    '<!-- Generated from src/commands by `npm run crds`. -->',
    '# Commands and flags',
    '`--help` shows the same text. [How the commands work](command-details.md) has their inputs, output and exit codes.',
    table(['Command', 'What it does'], overview),
    ...commands.flatMap(section),
  ];
  return `${blocks.join('\n\n')}\n`;
}

function listRunnable(command: CliCommand, name: string): Runnable[] {
  if (command.commands.length === 0) return [{ name, command }];
  return (command.commands as CliCommand[]).flatMap((child) => listRunnable(child, `${name} ${child.name()}`));
}

function section({ name, command }: Runnable): string[] {
  const { registeredArguments, exampleLines } = command;
  const blocks = [
    `## ${name}`,
    codeBlock('text', [`${name} ${command.usage()}`]),
    escapeText(command.description()).replace(/\.?$/, '.'),
  ];
  if (registeredArguments.length > 0) blocks.push(table(['Argument', 'Meaning'], registeredArguments.map(argumentRow)));
  blocks.push(...flagTables(command));
  if (exampleLines.length > 0) blocks.push('Examples:', codeBlock('sh', exampleLines));
  return blocks;
}

function argumentRow(argument: Argument): string[] {
  return [`\`${argument.name()}\``, escapeText(argument.description)];
}

/** A table for each group of flags that --help shows. */
function flagTables(command: CliCommand): string[] {
  const help = command.createHelp();
  const options = command.options.filter((option) => !option.hidden);
  const flagRow = (option: Option): string[] => [`\`${option.flags}\``, escapeText(help.optionDescription(option))];
  const headings = new Set(options.map((option) => option.helpGroupHeading));
  return [...headings].flatMap((heading) => {
    const rows = options.filter((option) => option.helpGroupHeading === heading).map(flagRow);
    const flags = table(['Flag', 'Meaning'], rows);
    return heading ? [heading, flags] : [flags];
  });
}

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '---'), ...rows].map(line).join('\n');
}

function codeBlock(language: string, lines: string[]): string {
  return [`\`\`\`${language}`, ...lines, '```'].join('\n');
}

/** Help is plain text, in which these characters are no markup. */
function escapeText(text: string): string {
  return text.replace(/[<*~$]/g, '\\$&');
}
