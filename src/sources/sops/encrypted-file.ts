// Recognizes a file that SOPS has encrypted, and reads what can be read of it with no key.
import type { Limits } from '../../api/limits.js';
import {
  exactJson,
  isJsonObject,
  parseJson,
  sha256,
  stringAt,
  valueAt,
  type Json,
  type JsonObject,
} from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { extractUncheckedManifests } from '../../manifests/manifests.js';
import { readYaml } from '../../manifests/yaml/reader.js';

/** sops's names for the forms of a file. `binary` is any content, which sops wraps in JSON. */
export type SopsFormat = 'yaml' | 'json' | 'dotenv' | 'ini' | 'binary';

/** A run of a file's documents that were encrypted together, or that are plain. */
export interface Section {
  text: string;
  isEncrypted: boolean;
}

export interface EncryptedFile {
  format: SopsFormat;
  /** A YAML file may be several files joined, each with its own key and MAC. */
  sections: Section[];
  /** The first kind of key that it names beside age. sops would ask any service that a file names, so it never gets such a file. */
  otherKey?: string;
}

const CIPHERTEXT_START = 'ENC[AES256_GCM,';
const CIPHERTEXT = /ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:(\w+)\]/g;

/** What base64 makes of `CIPHERTEXT_START` at each of three offsets, without the characters that its neighbours affect. */
const ENCODED_START = new RegExp(
  ['', '.', '..'].map((before) => btoa(before + CIPHERTEXT_START).slice(4, -4)).join('|'),
);

/** In an INI file, an age key's text spans lines. */
const ARMOR = /-----BEGIN AGE ENCRYPTED FILE-----[A-Za-z\d+/=\n]*/g;

/** The metadata that needs nothing but an age identity. Any other field that is set names another kind of key. */
const AGE_METADATA =
  /^(age|lastmodified|mac|version|shamir_threshold|mac_only_encrypted|(un)?encrypted_(suffix|regex|comment_regex))$/;

const KEY_KINDS: Record<string, string> = {
  kms: 'AWS KMS',
  gcp_kms: 'Google Cloud KMS',
  azure_kv: 'Azure Key Vault',
  hc_vault: 'HashiCorp Vault',
  hckms: 'Huawei Cloud KMS',
  pgp: 'PGP',
};

/** A cheap test that every encrypted file passes, in each format. */
function mayBeEncrypted(text: string): boolean {
  return text.includes(CIPHERTEXT_START);
}

/** Objects are known by their types and names also where there is no key, so those must be plain, as for Flux. */
export function readEncryptedManifests(text: string, limits: Limits): EncryptedFile | undefined {
  const file = readEncryptedYaml(text, limits);
  for (const { value, line } of file ? readYaml(text, limits) : []) {
    const identity = [valueAt(value, 'apiVersion'), valueAt(value, 'kind'), valueAt(value, 'metadata', 'name')];
    if (identity.some(isCiphertext))
      throw new InputError(
        "its apiVersion, kind or name is encrypted. Use --encrypted-regex '^(data|stringData)$'",
        line,
      );
  }
  return file;
}

/** Undefined if no document is encrypted. */
export function readEncryptedYaml(text: string, limits: Limits): EncryptedFile | undefined {
  if (!mayBeEncrypted(text)) return undefined;
  const lines = text.split('\n');
  const documents = readYaml(text, limits);
  const macs = documents.map(({ value }) => readMac(value));
  if (!macs.some(Boolean)) return undefined;
  const otherKey = findOtherKey(
    documents.filter((_, index) => macs[index]).flatMap(({ value }) => listKeyFields(value)),
  );

  // A section starts after the last `---` above its first document.
  const firsts = documents.filter((_, index) => index === 0 || macs[index] !== macs[index - 1]);
  const starts = firsts.map(({ line }, index) =>
    index === 0 ? 0 : lines.slice(0, line).findLastIndex((above) => above.startsWith('---')),
  );
  const sections = firsts.map(({ value }, index) => ({
    text: `${lines.slice(starts[index], starts[index + 1]).join('\n')}\n`,
    isEncrypted: Boolean(readMac(value)),
  }));
  return { format: isJsonObject(parseJson(text)) ? 'json' : 'yaml', sections, otherKey };
}

/** Undefined for a plain document. One that has lost its MAC must fail, and not pass for plain. */
function readMac(document: Json): string | undefined {
  return stringAt(document, 'sops', 'mac') || (hasCiphertext(document) ? 'missing' : undefined);
}

function hasCiphertext(value: Json): boolean {
  return typeof value === 'object' ? Object.values(value ?? {}).some(hasCiphertext) : isCiphertext(value);
}

/** A file of a Secret's generator. As for sops, its name says its format. */
export function readEncryptedData(path: string, text: string, limits: Limits): EncryptedFile | undefined {
  if (!mayBeEncrypted(text)) return undefined;
  if (/\.(ya?ml|json)$/.test(path)) return readEncryptedYaml(text, limits);
  const sections = [{ text, isEncrypted: true }];
  if (text.trimStart().startsWith('{')) {
    const wrapper = readEncryptedYaml(text, limits);
    return wrapper && { ...wrapper, format: 'binary', sections };
  }

  const isDotenv = /^sops_mac=/m.test(text);
  const [, ...metadata] = text.split(/^\s*\[sops\].*$/m);
  if (!isDotenv && metadata.length === 0) return undefined;
  const names = isDotenv
    ? text.match(/(?<=^sops_)[^=\n]*/gm)
    : metadata
        .join('\n')
        .replace(ARMOR, '')
        .match(/^[^=:\n]+(?=[=:])/gm);
  // A nested field's name is flat here, as in `key_groups__list_0__map_kms__list_0__map_arn`.
  const fields = (names ?? []).map((name) => name.trim().replace(/^key_groups__list_\d+__map_|__.*/g, ''));
  return { format: isDotenv ? 'dotenv' : 'ini', sections, otherKey: findOtherKey(fields) };
}

/**
 * Flux also decrypts a file that was put into a Secret's `data` as base64. Here that file is refused, since its
 * ciphertext would take the place of a password. A Secret's generator does the same job.
 */
export function refuseEmbeddedFiles(manifests: string, limits: Limits): void {
  const mayEmbed = (text: string): boolean => ENCODED_START.test(text.replace(/\s/g, ''));
  const suspects = manifests.split(/^(?=---)/m).filter(mayEmbed);
  for (const { object } of suspects.flatMap((text) => readYaml(text, limits)).flatMap(extractUncheckedManifests)) {
    if (object.kind !== 'Secret' || !isJsonObject(object.data)) continue;
    for (const [key, encoded] of Object.entries(object.data)) {
      if (typeof encoded !== 'string' || !Buffer.from(encoded, 'base64').toString().match(CIPHERTEXT)) continue;
      const name = stringAt(object, 'metadata', 'name');
      throw new InputError(
        `${key} in Secret ${name} is encrypted with SOPS inside its base64, where nothing decrypts it. Commit it as a file with its format's extension, and name that in a secretGenerator`,
      );
    }
  }
}

/** Go reads JSON's fields in any case, so each spelling of `sops` counts. */
function listKeyFields(document: Json): string[] {
  const listSet = (fields: unknown): string[] =>
    Object.entries(isJsonObject(fields) ? fields : {}).flatMap(([name, value]) => {
      if (name === 'key_groups' && Array.isArray(value)) return value.flatMap(listSet);
      return value === null || (Array.isArray(value) && value.length === 0) ? [] : name;
    });
  const blocks = Object.entries(document as JsonObject).filter(
    ([name]) => name.normalize('NFKC').toLowerCase() === 'sops',
  );
  return blocks.flatMap(([, metadata]) => listSet(metadata));
}

function findOtherKey(fields: string[]): string | undefined {
  const other = fields.find((name) => !AGE_METADATA.test(name));
  if (other === undefined) return undefined;
  return valueAt(KEY_KINDS, other) ? `${KEY_KINDS[other]} (${other})` : 'a kind of key that is not known';
}

/** What stands for the file where there is no key: each encrypted value is a placeholder that changes with it. */
export function withPlaceholders({ format, sections }: EncryptedFile, limits: Limits): string {
  const texts = sections.map(({ text, isEncrypted }) => {
    if (!isEncrypted) return text;
    if (format === 'binary') return placeholderFor(text);
    if (format === 'dotenv' || format === 'ini')
      return text.replace(/^sops_.*\n?|^\s*\[sops\][^]*/gm, '').replace(CIPHERTEXT, placeholderFor);
    return readYaml(text, limits)
      .map(({ value }) => exactJson(replaceCiphertexts({ ...(value as JsonObject), sops: undefined })))
      .join('\n---\n');
  });
  // A file with no encrypted value still has another text than sops would print.
  return `${joinSections(texts)}\n# ${placeholderFor('')}\n`;
}

export function joinSections(texts: string[]): string {
  return texts.join('\n---\n');
}

function isCiphertext(value: unknown): boolean {
  return typeof value === 'string' && value.startsWith(CIPHERTEXT_START);
}

function replaceCiphertexts(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(replaceCiphertexts);
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaceCiphertexts(item)]));
  if (typeof value !== 'string' || !isCiphertext(value)) return value;
  if (value.endsWith('type:bool]')) return false;
  return /type:(int|float)\]$/.test(value) ? parseInt(sha256(value).slice(0, 3), 16) + 1 : placeholderFor(value);
}

export function hasPlaceholder(value: unknown): boolean {
  return /encrypted[0-9a-f]{15}/.test(exactJson(value));
}

/** It is valid as a name, and as base64. */
function placeholderFor(ciphertext: string): string {
  return `encrypted${sha256(ciphertext).slice(0, 15)}`;
}
