// Chooses the Node under which the backend picks a given binary.
import path from 'node:path';

import {ROOT, ScriptError, capture, which} from './shell.mjs';
import {toolchain} from './toolchain.mjs';

const FIRST_WITH_RELAXED_SIMD = 21;

/**
 * Returns a Node and an environment in which the backend runs on `binary`.
 * @param {import('./cmake.mjs').Binary} binary
 * @returns {{node: string, env: NodeJS.ProcessEnv}}
 */
export function nodeFor(binary) {
  const nodes = [toolchain().node, process.execPath, which('node') ?? process.execPath];
  /** @param {string} node */
  const isRelaxed = (node) =>
    parseInt(capture(node, ['--version'])?.slice(1) ?? '') >= FIRST_WITH_RELAXED_SIMD;
  const node = nodes.find((candidate) => isRelaxed(candidate) === (binary === 'relaxed-simd'));
  const env = {...process.env, KESTREL_EXPECTED_BINARY: binary};
  if (node) return {node, env};
  if (binary === 'relaxed-simd') {
    throw new ScriptError(
      `The relaxed-simd binary needs Node ${FIRST_WITH_RELAXED_SIMD} or later. ` +
        'Use a newer Node, or pass --binary simd.',
    );
  }
  const preload = JSON.stringify(path.join(ROOT, 'scripts/lib/without-relaxed-simd.cjs'));
  const NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --require ${preload}`;
  return {node: nodes[0], env: {...env, NODE_OPTIONS}};
}
