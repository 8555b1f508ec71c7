import { sha256 } from '../../src/lib/json.js';
import { render } from './render.js';

export const VARIABLES = {
  n: '3',
  yes: 'true',
  empty: '',
  quote: '"',
  word: 'Hello',
  path: 'a/b/c.tar.gz',
  accent: 'é!',
  list: '[a, 1]',
  map: '{a: b}',
  quoted: "'007'",
  lines: 'a\nb\n',
  dollars: '${n}$$',
  spaced: ' 5 ',
  date: '2024-01-01',
};

/** A string in an object, and what Flux makes of it with `VARIABLES`. */
export const SUBSTITUTIONS: [string, any][] = [
  ['${n}', 3],
  ['${n}.5', 3.5],
  ['v${n}', 'v3'],
  ['${yes}', true],
  ['${empty}', null],
  ['${date}', '2024-01-01'],
  ['${quote}${n}${quote}', '3'],
  ['${quote}${empty}${quote}', ''],
  ['${quoted}', '007'],
  ['"${n}"', '"3"'],
  ['[${n}]', '[3]'],
  ['${list}', ['a', 1]],
  ['${map}', { a: 'b' }],
  ['${spaced}', 5],
  [' ${n}', ' 3'],
  ['${n}\n', '3\n'],
  ['${word}: ${empty}', 'Hello: '],
  ['${word} ${empty}', 'Hello'],
  ['a\n${empty}\n', 'a\n'],
  ['${lines}', 'ab'],
  ['${dollars}', '${n}$$'],
  ['$${n}', '${n}'],
  ['$$${n}', '$3'],
  ['$n $(n) $$ $', '$n $(n) $ $'],
  ['$${unset:=a}', '${unset:=a}'],
  ['${unset:=1}', 1],
  ['${unset:="1"}', '1'],
  ['${unset:-a}', 'a'],
  ['${unset=a}', 'a'],
  ['${unset:=}', null],
  ['${empty:=a}', 'a'],
  ['${n:=a}', 3],
  ['${unset:?a}', 'a'],
  ['${n:+a}', 3],
  ['${unset:=a-${word}-b}', 'a-Hello-b'],
  ['${unset:=http://a:80/b}', 'http://a:80/b'],
  ['${#word}', 5],
  ['${#accent}', 3],
  ['${word,}', 'hello'],
  ['${word,,}', 'hello'],
  ['${path^}', 'A/b/c.tar.gz'],
  ['${word^^}', 'HELLO'],
  ['${word:1}', 'ello'],
  ['${word:1:2}', 'el'],
  ['${word:${n}}', 'lo'],
  ['${word:9}', null],
  ['${word:a}', 'Hello'],
  ['${path#*/}', 'b/c.tar.gz'],
  ['${path##*/}', 'c.tar.gz'],
  ['${path%.*}', 'a/b/c.tar'],
  ['${path%%.*}', 'a/b/c'],
  ['${word#[A-H]?}', 'llo'],
  ['${word#[}', 'Hello'],
  ['${word#x}', 'Hello'],
  ['${word/l/L}', 'HeLlo'],
  ['${word//l/L}', 'HeLLo'],
  ['${word//l/}', 'Heo'],
  ['${word/#H/J}', 'Jello'],
  ['${word/%o/a}', 'Hella'],
  ['${path//\\//-}', 'a-b-c.tar.gz'],
  ['${word/l/$&}', 'He$&lo'],
];

export const MALFORMED = ['${', '${}', '${a', '${a.b}', '${a[0]}', '${n-a}', '${n/a}', '${n#}', '${n:=a', '${ n }'];

export const holding = (spec, metadata = {}) => ({
  apiVersion: 'example.com/v1',
  kind: 'Thing',
  metadata: { name: 'a', ...metadata },
  spec,
});

/** `content` is an object, or the text of a file. */
export function sourceWith(content, substitute, place = 'file') {
  const text = typeof content === 'string' ? content : JSON.stringify(content);
  return {
    entry: { kind: 'Directory', name: 'apps' },
    files: [{ place, text, digest: sha256(text), template: false }],
    substitute,
  };
}

export function renderWith(content, substitute: any = VARIABLES, job = {}) {
  return render('', { sources: [sourceWith(content, substitute)], ...job });
}
