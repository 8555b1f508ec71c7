// The body of a message, as each kind of receiver takes it. Text from a set or a cluster goes only where it is no markup.
import type { Notice, Notifier } from '../api/notifier.js';
import { listNames, shorten } from '../lib/text.js';

/** Slack refuses a header of over 150 characters, and a section of over 3,000. Teams refuses a body of over 28 KB. */
const MAX_TITLE = 150;
const MAX_TEXT = 3000;
const MAX_CLUSTERS_TEXT = 1000;
const MAX_COMMANDS = 5;
const NAMED_CLUSTERS = 10;

const HEADLINES: Record<Notice['event'], string> = {
  ApprovalNeeded: 'Approval needed',
  RolloutHalted: 'Rollout halted',
  RolledBack: 'Rolled back',
  RolloutComplete: 'Rolled out',
  Failed: 'Failed',
  Recovered: 'Recovered',
  Test: 'Test',
};

interface ChatMessage {
  title: string;
  paragraphs: string[];
  commands: Notice['commands'];
}

export function formatNotice(format: Notifier['spec']['format'], notice: Notice): string {
  if (format === 'JSON') return JSON.stringify(notice);
  const { event, namespace, set, message, clusters, commands } = notice;
  const where =
    clusters.length > 0 ? [shorten(`Clusters: ${listNames(clusters, NAMED_CLUSTERS)}`, MAX_CLUSTERS_TEXT)] : [];
  const chat = {
    title: shorten(`${HEADLINES[event]}: ${set ? `${namespace}/${set}` : namespace}`, MAX_TITLE),
    paragraphs: [shorten(message, MAX_TEXT), ...where],
    commands: commands.slice(-MAX_COMMANDS),
  };
  return JSON.stringify(format === 'Slack' ? forSlack(chat) : forTeams(chat));
}

/**
 * A rich text's `text` elements are shown as they are: a mention or a link needs an element of another type. The top-level
 * `text` is markup, and so has only the title, whose names are validated.
 */
function forSlack({ title, paragraphs, commands }: ChatMessage): object {
  const part = (type: string, text: string): object => ({ type, elements: [{ type: 'text', text }] });
  const elements = [
    part('rich_text_section', paragraphs.join('\n')),
    ...commands.flatMap(({ purpose, command }) => [
      part('rich_text_section', `${purpose}:`),
      part('rich_text_preformatted', command),
    ]),
  ];
  return {
    text: title,
    blocks: [
      { type: 'header', text: { type: 'plain_text', text: title, emoji: false } },
      { type: 'rich_text', elements },
    ],
  };
}

/** An Adaptive Card, for a Teams workflow's webhook. Unlike a TextBlock, a TextRun is not Markdown. */
function forTeams({ title, paragraphs, commands }: ChatMessage): object {
  const line = (text: string, style?: object): object => ({
    type: 'RichTextBlock',
    inlines: [{ type: 'TextRun', text, ...style }],
  });
  const body = [
    line(title, { weight: 'Bolder', size: 'Medium' }),
    ...paragraphs.map((text) => line(text)),
    ...commands.flatMap(({ purpose, command }) => [
      line(`${purpose}:`, { isSubtle: true }),
      line(command, { fontType: 'Monospace' }),
    ]),
  ];
  const content = { type: 'AdaptiveCard', version: '1.2', body, msteams: { width: 'Full' } };
  return { type: 'message', attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', content }] };
}
