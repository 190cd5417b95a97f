// Writes js/generated from src/kestrel.h, so that a signature, a code or a layout is written once.
//
// constants.ts holds every enum constant without its KESTREL_ prefix, the dtypes' names and the
// structs' layouts. exports.ts has the raw exports' types. abi.ts has a typed wrapper for each function that
// returns a status and gives back nothing but tensors or a changed window.
import fs from 'node:fs';

const HEADER = new URL('../src/kestrel.h', import.meta.url);
const OUTPUT = new URL('../js/generated/', import.meta.url);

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
  'kestrel_window*': (name) => ['WindowPointer', name],
  'const int32_t*': (name) => ['readonly number[]', `bridge.integers(${name}, '${name}')`],
  'const kestrel_tensor*': (name) => ['readonly Operand[]', `bridge.handles(${name})`],
};
const LISTS = ['const int32_t*', 'const kestrel_tensor*'];
const RESULT = 'kestrel_tensor*';
const OTHER_OUTPUTS = ['void**', 'const void**', 'kestrel_tensor_info*', 'bool*'];

/** @param {string} name */
const camel = (name) => name.replace(/_(\w)/g, (match) => match.slice(1).toUpperCase());

/**
 * @param {{returned: string, name: string, parameters: Parameter[]}} declaration
 * @returns {string} The wrapper, or nothing if the function is left to the bridge.
 */
function wrapper({returned, name, parameters}) {
  if (returned !== 'kestrel_status') return '';
  if (parameters.some(({type}) => OTHER_OUTPUTS.includes(type))) return '';
  if (parameters.some(({type}) => /^kestrel_(function|model)/.test(type))) return '';
  const results = parameters.filter(({type}) => type === RESULT);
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
    results.length === 0
      ? ['void', '']
      : results.length === 1
        ? ['Operand', adopted]
        : [`[${results.map(() => 'Operand').join(', ')}]`, `[${adopted}]`];
  return `export function ${camel(name.replace('kestrel_', ''))}(${declared.join(', ')}): ${returns} {
  bridge.check(bridge.exports.${name}(${passed.join(', ')}));
  return ${value};
}
`;
}

const header = fs.readFileSync(HEADER, 'utf8').replace(/\/\*[^]*?\*\//g, '');

/** @param {string} text */
const constantsIn = (text) =>
  new Map(
    [...text.matchAll(/\bKESTREL_(\w+) = (\d+),/g)].map(([, name = '', value]) => [
      name,
      Number(value),
    ]),
  );

const constants = constantsIn(header);
const functions = [...header.matchAll(/^KESTREL_API ([^(]*?)\s(kestrel_\w+)\(([^)]*)\);/gm)].map(
  ([, returned = '', name = '', list = '']) => ({
    returned,
    name,
    parameters: [...list.matchAll(/\s*([^,]*?[\w*])\s+(\w+)\s*(?:,|$)/g)].map(
      ([, type = '', parameter = '']) => ({type: type.replace(/\s+/g, ' '), name: parameter}),
    ),
  }),
);

/** At the index of its code. */
const dtypeNames = [
  ...constantsIn(header.match(/kestrel_dtype;\s*enum \{[^}]*/)?.[0] ?? '').keys(),
].map((name) => name.toLowerCase());

/**
 * The size of a struct and the offset of each field, in words of 32 bits.
 * @param {RegExpExecArray} match
 */
function layout([, name = '', body = '']) {
  let words = 0;
  const offsets = body
    .split(';')
    .slice(0, -1)
    .map((declaration) => {
      const [, type, field = '', length = '1'] =
        declaration.match(/^\s*(.+) (\w+)(?:\[(\w+)\])?$/) ?? [];
      if (
        !/^int32_t$|^float$|\*$/.test(type ?? '') &&
        !header.includes(`typedef int32_t ${type};`)
      ) {
        throw new Error(`kestrel_${name}: the shim cannot lay out "${declaration.trim()}".`);
      }
      const offset = words;
      words += constants.get(length.replace('KESTREL_', '')) ?? Number(length);
      return `${camel(field)}: ${offset}`;
    });
  return `export const ${name.toUpperCase()}_WORDS = ${words};
export const ${name.toUpperCase()}_FIELDS = {${offsets.join(', ')}} as const;
`;
}

/**
 * Leaves a file that is up to date untouched.
 * @param {string} name
 * @param {string} body
 */
function write(name, body) {
  const file = new URL(name, OUTPUT);
  const source = `// Generated from src/kestrel.h by scripts/generate-abi.mjs.\n${body}`;
  if (fs.existsSync(file) && fs.readFileSync(file, 'utf8') === source) return;
  fs.mkdirSync(OUTPUT, {recursive: true});
  fs.writeFileSync(file, source);
}

const resultCounts = functions.map(
  ({parameters}) => parameters.filter(({type}) => type === RESULT).length,
);
write(
  'constants.ts',
  `${[...constants].map(([name, value]) => `export const ${name} = ${value};`).join('\n')}

/** The most tensors that one call makes. */
export const MAX_RESULTS = ${Math.max(...resultCounts)};

/** By their codes. TF.js has the first four. */
export const DTYPE_NAMES: readonly string[] = ${JSON.stringify(dtypeNames)};

${[...header.matchAll(/typedef struct kestrel_(\w+) \{([^}]*)\}/g)].map(layout).join('')}`,
);

const signatures = functions.map(
  ({name, parameters}) =>
    `  ${name}(${parameters.map((parameter) => `${parameter.name}: number`).join(', ')}): number;`,
);
write(
  'exports.ts',
  `export interface Exports {
  malloc(bytes: number): number;
  free(pointer: number): void;
  mallinfo(result: number): void;
  bytes_to_bools(bytes: number, count: number): void;
  begins_with(x: number, start: number, axis: number): number;
  file_reader(): number;
${signatures.join('\n')}
}
`,
);
write(
  'abi.ts',
  `import type {DataType} from '@tensorflow/tfjs-core';

import {dtypeCode, integer, real} from '../native/arguments';
import {bridge} from '../native/context';
import type {Operand} from '../native/operand';
import type {WindowPointer} from '../native/window';

export * from './constants';

${functions.map(wrapper).join('')}`,
);
