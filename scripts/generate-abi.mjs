// Writes js/generated/abi.ts from src/kestrel.h, so that a signature or a code is written once.
//
// It holds every enum constant without its KESTREL_ prefix, the raw exports' types, and a typed
// wrapper for each op: a function whose only outputs are `kestrel_tensor*` parameters.
import fs from 'node:fs';

const HEADER = new URL('../src/kestrel.h', import.meta.url);
const OUTPUT = new URL('../js/generated/abi.ts', import.meta.url);

/** @typedef {{type: string, name: string}} Parameter */

/**
 * For each C type: its type in a wrapper, and the expression that passes it.
 * @type {Record<string, (name: string) => [string, string]>}
 */
const MARSHAL = {
  kestrel_tensor: (name) => ['Operand', `bridge.handleOf(${name})`],
  kestrel_dtype: (name) => ['DataType', `dtypeCode(${name})`],
  bool: (name) => ['boolean', `${name} ? 1 : 0`],
  float: (name) => ['number', `real(${name}, '${name}')`],
  double: (name) => ['number', `real(${name}, '${name}')`],
  int32_t: (name) => ['number', `integer(${name}, '${name}')`],
  'const kestrel_window*': (name) => ['WindowPointer', name],
  'const int32_t*': (name) => ['readonly number[]', `bridge.integers(${name}, '${name}')`],
  'const kestrel_tensor*': (name) => ['readonly Operand[]', `bridge.handles(${name})`],
};
const LISTS = ['const int32_t*', 'const kestrel_tensor*'];
const RESULT = 'kestrel_tensor*';

/** @param {string} name */
const camel = (name) => name.replace(/_(\w)/g, (match) => match.slice(1).toUpperCase());

/**
 * @param {string} name
 * @param {Parameter[]} parameters
 * @returns {string} The wrapper, or nothing if the function is not an op.
 */
function wrapper(name, parameters) {
  const results = parameters.filter(({type}) => type === RESULT);
  if (results.length === 0 || parameters.some(({type}) => type.endsWith('**'))) return '';
  const declared = [];
  const passed = [];
  const inputs = parameters.filter(({type}) => type !== RESULT);
  for (const [index, {type, name: snake}] of inputs.entries()) {
    const previous = inputs[index - 1];
    if (previous && LISTS.includes(previous.type)) {
      passed.push(`${camel(previous.name)}.length`);
      continue;
    }
    // The header's other kestrel_ types are codes.
    const marshal = MARSHAL[type] ?? MARSHAL[/^kestrel_\w+$/.test(type) ? 'int32_t' : type];
    if (!marshal) throw new Error(`${name}: the shim cannot pass a ${type}.`);
    const [jsType, expression] = marshal(camel(snake));
    declared.push(`${camel(snake)}: ${jsType}`);
    passed.push(expression);
  }
  passed.push(...results.map((_, index) => `bridge.results + ${4 * index}`));
  const adopted = results.map((_, index) => `bridge.adopt(${index})`).join(', ');
  const [returns, value] =
    results.length === 1
      ? ['Operand', adopted]
      : [`[${results.map(() => 'Operand').join(', ')}]`, `[${adopted}]`];
  return `export function ${camel(name.replace('kestrel_', ''))}(${declared.join(', ')}): ${returns} {
  bridge.check(bridge.exports.${name}(${passed.join(', ')}));
  return ${value};
}
`;
}

const header = fs.readFileSync(HEADER, 'utf8').replace(/\/\*[^]*?\*\//g, '');
const constants = [...header.matchAll(/\bKESTREL_(\w+) = (\d+),/g)];
const functions = [...header.matchAll(/^KESTREL_API [^(]*?(kestrel_\w+)\(([^)]*)\);/gm)].map(
  ([, name = '', list = '']) => ({
    name,
    parameters: [...list.matchAll(/\s*([^,]*?[\w*])\s+(\w+)\s*(?:,|$)/g)].map(
      ([, type = '', parameter = '']) => ({type: type.replace(/\s+/g, ' '), name: parameter}),
    ),
  }),
);

const signatures = functions.map(
  ({name, parameters}) =>
    `  ${name}(${parameters.map((parameter) => `${parameter.name}: number`).join(', ')}): number;`,
);
const source = `// Generated from src/kestrel.h by scripts/generate-abi.mjs.
import type {DataType} from '@tensorflow/tfjs-core';

import {dtypeCode, integer, real} from '../native/arguments';
import {bridge} from '../native/context';
import type {Operand} from '../native/operand';
import type {WindowPointer} from '../native/window';

${constants.map(([, name, value]) => `export const ${name} = ${value};`).join('\n')}

export interface Exports {
  malloc(bytes: number): number;
  free(pointer: number): void;
${signatures.join('\n')}
}

${functions.map(({name, parameters}) => wrapper(name, parameters)).join('')}`;

if (!fs.existsSync(OUTPUT) || fs.readFileSync(OUTPUT, 'utf8') !== source) {
  fs.mkdirSync(new URL('.', OUTPUT), {recursive: true});
  fs.writeFileSync(OUTPUT, source);
}
